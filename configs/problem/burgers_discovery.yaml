# From Raissi, Perdikaris and Karniadakis, J. Comput. Phys. 378 (2019). Two constants are found from scattered
# measurements, with no initial or boundary condition.
# To use your own, with columns t, x and u: problem.observations.measurements.source=FILE
description: The two constants of Burgers' equation, found from scattered measurements
coordinates:
  x: [-1, 1]
  t: [0, 1]
fields: [u]
unknowns:
  lambda1: {guess: 0, truth: 1}
  lambda2: {guess: exp(-6), positive: true, truth: 0.01/pi}
equations:
  momentum: u_t + lambda1*u*u_x = lambda2*u_xx
observations:
  measurements:
    source: reference
    synthetic: {points: 2000, noise: 0}
# Only the classical solver knows the conditions.
reference:
  solver:
    conditions:
      initial: u = -sin(pi*x)
      xmin, xmax: u = 0

recipe:
  tolerance: 1.0e-4

# The paper's noisy case adds problem.observations.measurements.synthetic.noise=0.01 optimizer.warmup=10000.
classic:
  representation: {name: plain, depth: 8, width: 20, init: xavier, scale_inputs: true}
  sampler: {name: uniform, points: 2000}
  optimizer: {name: lbfgs, lr: 1.0e-3, lbfgs: {warmup: 0, steps: 50000}}
