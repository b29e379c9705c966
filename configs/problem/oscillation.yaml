# A plain network learns slow waves long before fast ones, and may never learn this one.
# Compare representation=plain and representation=fourier.
description: A fast sine wave, which shows a network's spectral bias
coordinates:
  x: [0, 1]
fields: [u]
parameters:
  cycles: 10
  omega: 2*pi*cycles
equations:
  wave: u_xx/omega^2 + sin(omega*x) = 0
conditions:
  boundary: u = 0
exact:
  u: sin(omega*x) - x*sin(omega)   # the second part is zero for whole cycles
figures:
  spectrum: u

recipe:
  tolerance: 1.0e-8
  representation: {name: fourier}

classic:
  representation: {name: fourier, depth: 4, width: 64, init: xavier, fourier: {K: 16}}
  sampler: {name: uniform, points: 256, uniform: {redraw: 1}}
  optimizer:
    adam: {steps: 10000, lr: 1.0e-3}
  loss:
    weights: {boundary: 0.01}
