# From Raissi, Perdikaris and Karniadakis, J. Comput. Phys. 378 (2019). One implicit Runge-Kutta step carries
# scattered measurements at t = 0.1 to t = 0.9.
# To use your own, with columns t, x and u: problem.observations.measurements.source=FILE
description: The Allen-Cahn equation in one large step of time, from measurements
coordinates:
  x: [-1, 1]
  t: [0.1, 0.9]
fields: [u]
parameters:
  nu: 1.0e-4
periodic: [x]
equations:
  phase: u_t = nu*u_xx + 5*u - 5*u^3
observations:
  measurements:
    source: reference
    synthetic: {points: 200, times: [0.1], noise: 0}
# Only the classical solver knows how it began.
reference:
  solver:
    coordinates: {t: [0, 0.9]}
    conditions: {initial: u = x^2*cos(pi*x)}

recipe:
  tolerance: 2.0e-3
  schedule: {name: runge_kutta}

classic:
  problem:
    periodic: null   # a penalty on the value and the slope takes its place
    conditions:
      xmin:
        - u(-1, t) = u(1, t)
        - u_x(-1, t) = u_x(1, t)
    reference: {solver: {periodic: [x]}}
  representation: {name: plain, depth: 4, width: 200, init: xavier, scale_inputs: true}
  sampler: {name: uniform, points: 200}
  schedule: {name: runge_kutta, stages: 100, stage_outputs: true}
  optimizer: {name: lbfgs, lr: 1.0e-3, lbfgs: {warmup: 10000, steps: 50000}}
  loss: {reduction: sum}
