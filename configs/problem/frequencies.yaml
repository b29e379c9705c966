description: A slow and a fast sine, fitted directly, to see which is learned first
coordinates:
  x: [0, 1]
fields: [u]
parameters:
  slow: 1
  fast: 12
definitions:
  target: sin(2*pi*slow*x) + sin(2*pi*fast*x)/2
equations:
  fit: u = target
exact:
  u: target
figures:
  spectrum: u
