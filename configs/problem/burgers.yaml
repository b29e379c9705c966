# From Raissi, Perdikaris and Karniadakis, J. Comput. Phys. 378 (2019). A sine steepens into a front at x = 0.
description: Burgers' equation, whose smooth start steepens into a thin front
coordinates:
  x: [-1, 1]
  t: [0, 1]
fields: [u]
parameters:
  nu: 0.01/pi   # viscosity
equations:
  momentum: u_t + u*u_x = nu*u_xx
conditions:
  initial: u = -sin(pi*x)
  xmin, xmax: u = 0
reference: solver

recipe:
  tolerance: 1.0e-5
  schedule:
    runge_kutta:
      optimizer: {steps: 200}

classic:
  representation: {name: plain, depth: 8, width: 20, init: xavier, scale_inputs: true}
  sampler:
    name: uniform
    latin: true
    points: 10000
    points_on: {xmin: 25, xmax: 25}
  schedule:
    name: naive
    naive:
      sampler: {points_on: {initial: 50}}
    # The paper's discrete-time case: one step, from observations at t = 0.1 to t = 0.9.
    runge_kutta:
      stages: 500
      stage_outputs: true
      representation: {depth: 3, width: 50}
      sampler: {points: 250}
      loss: {reduction: sum}
      problem:
        coordinates: {t: [0.1, 0.9]}
        conditions: {initial: null}
        observations:
          measurements: {source: reference, synthetic: {points: 250, times: [0.1]}}
        reference: null
        reference.solver:
          coordinates: {t: [0, 0.9]}
          conditions: {initial: u = -sin(pi*x)}
  optimizer: {name: lbfgs, lbfgs: {warmup: 0, steps: 50000}}
