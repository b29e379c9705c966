# From Raissi, Perdikaris and Karniadakis, J. Comput. Phys. 378 (2019). Two constants are found from two
# snapshots that lie far apart in time, with no initial or boundary condition.
# To use your own, with columns t, x and u: problem.observations.measurements.source=FILE
description: The two constants of the Korteweg-de Vries equation, found from two snapshots
coordinates:
  x: [-1, 1]
  t: [0.2, 0.8]
fields: [u]
unknowns:
  lambda1: {guess: 0, truth: 1}
  lambda2: {guess: exp(-6), positive: true, truth: 0.0025}
equations:
  kdv: u_t + lambda1*u*u_x + lambda2*u_xxx = 0
observations:
  measurements:
    source: reference
    synthetic: {points: [199, 201], times: [0.2, 0.8], noise: 0}
# Only the classical solver knows how it began, and that it is periodic.
reference:
  solver:
    coordinates: {t: [0, 0.8]}
    periodic: [x]
    conditions: {initial: u = cos(pi*x)}

recipe:
  tolerance: 8.0e-4
  representation: {width: 16}
  schedule: {name: runge_kutta, stages: 24}

classic:
  representation: {name: plain, depth: 4, width: 50, init: xavier, scale_inputs: true}
  sampler: {name: uniform, points: 400}
  schedule: {name: runge_kutta, stages: 50, stage_outputs: true}
  optimizer: {name: lbfgs, lr: 1.0e-3, lbfgs: {warmup: 50000, steps: 50000}}
  loss: {reduction: sum}
