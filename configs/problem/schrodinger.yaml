# From Raissi, Perdikaris and Karniadakis, J. Comput. Phys. 378 (2019). A pulse narrows to twice its height
# at t = pi/4, and returns to its first shape.
description: A breathing pulse of the nonlinear Schrodinger equation, with a complex field
coordinates:
  x: [-5, 5]
  t: [0, pi/2]
fields:
  h: {complex: true}
periodic: [x]
equations:
  schrodinger: i*h_t + h_xx/2 + abs(h)^2*h = 0
conditions:
  initial: h = 2*sech(x)
outputs:
  modulus: abs(h)
reference: solver

recipe:
  tolerance: 3.0e-4

classic:
  problem:
    periodic: null   # a penalty on the value and the slope takes its place
    conditions:
      xmin:
        - h(-5, t) = h(5, t)
        - h_x(-5, t) = h_x(5, t)
    reference: null
    reference.solver: {periodic: [x]}
  representation: {name: plain, depth: 4, width: 100, init: xavier, scale_inputs: true}
  sampler:
    name: uniform
    latin: true
    points: 20000
    points_on: {initial: 50, xmin: 50}
  optimizer: {name: lbfgs, lr: 1.0e-3, lbfgs: {warmup: 50000, steps: 50000}}
