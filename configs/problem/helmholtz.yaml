# The source is some fifty times the solution, so an unweighted loss hardly sees the boundary.
description: A Helmholtz equation whose residual drowns its boundary condition
coordinates:
  x: [-1, 1]
  y: [-1, 1]
fields: [u]
parameters:
  k: 1
  m: 1
  n: 2
definitions:
  wave: sin(m*pi*x)*sin(n*pi*y)
equations:
  interior: lap(u) + k^2*u = (k^2 - (m^2 + n^2)*pi^2)*wave
conditions:
  boundary: u = wave
exact:
  u: wave
