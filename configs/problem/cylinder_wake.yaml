# From Raissi, Perdikaris and Karniadakis, J. Comput. Phys. 378 (2019). The velocity is measured in a window behind
# a cylinder of diameter 1, at a Reynolds number of 100. The pressure is never measured, and is recovered.
# To use your own, with columns t, x, y, u and v: problem.observations.measurements.source=FILE
description: Pressure and two constants of the Navier-Stokes equations, from velocities in a vortex street
coordinates:
  x: [1, 8]
  y: [-2, 2]
  t: [0, 20]
# A stream function conserves mass by its form. Only the gradients of both fields enter the equations.
fields:
  psi: {up_to: constant}
  p: {up_to: constant}
unknowns:
  lambda1: {guess: 0, truth: 1}
  lambda2: {guess: 0, truth: 0.01}
definitions:
  u: psi_y
  v: -psi_x
equations:
  momentum_x: u_t + lambda1*(u*u_x + v*u_y) = -p_x + lambda2*lap(u)
  momentum_y: v_t + lambda1*(u*v_x + v*v_y) = -p_y + lambda2*lap(v)
outputs:
  u: psi_y
  v: -psi_x
# Both files come from scripts/simulate_wake.py. `robust` serves this flow's public data, which are wild at t = 0.
observations:
  measurements: {source: data/wake_measurements.csv, robust: true}
reference: {source: data/wake_frame.csv}

recipe:
  tolerance: 0.02
  max_seconds: 1400
  # For the same weights, a deep network follows the vortices more closely than a wide one.
  representation: {depth: 6, width: 18}
  sampler: {points: 2000, batch: 2500}

classic:
  representation: {name: plain, depth: 8, width: 20, init: xavier, scale_inputs: true}
  sampler: {name: uniform, points: 5000}
  optimizer: {name: lbfgs, lr: 1.0e-3, lbfgs: {warmup: 200000, steps: 50000}}
  loss: {reduction: sum}
