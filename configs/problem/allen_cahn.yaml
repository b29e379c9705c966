# u = 0 solves the equation, and a network that is trained on all times at once drifts to it.
# Compare schedule=naive and schedule=causal, with representation.patches=false.
# The authors of causal training say that it is patented and not for commercial use.
description: Phase separation by the Allen-Cahn equation, which must be learned in order of time
coordinates:
  x: [-1, 1]
  t: [0, t_end]
fields: [u]
parameters:
  nu: 1.0e-4
  t_end: 1.5
periodic: [x]
equations:
  phase: u_t = nu*u_xx + 5*u - 5*u^3
conditions:
  initial: u = x^2*cos(pi*x)
reference: solver

recipe:
  tolerance: 1.0e-4
  representation: {width: 16}

classic:
  problem:
    inputs: [t, 1,
      cos(pi*x), cos(2*pi*x), cos(3*pi*x), cos(4*pi*x), cos(5*pi*x),
      cos(6*pi*x), cos(7*pi*x), cos(8*pi*x), cos(9*pi*x), cos(10*pi*x),
      sin(pi*x), sin(2*pi*x), sin(3*pi*x), sin(4*pi*x), sin(5*pi*x),
      sin(6*pi*x), sin(7*pi*x), sin(8*pi*x), sin(9*pi*x), sin(10*pi*x)]
  representation: {name: plain, depth: 4, width: 128, init: xavier}
  sampler:
    name: grid
    points: 25600
    points_on: {initial: 512}
    grid: {cells: [256, 100]}   # in x and t
  # The authors of causal training say that it is patented and not for commercial use.
  schedule: {name: causal, causal: {epsilon: 100, slices: 100}}
  optimizer:
    adam: {steps: 150000, lr: 1.0e-3, decay: 0.9, decay_steps: 5000}
  loss:
    weights: {initial: 100}
