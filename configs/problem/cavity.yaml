# The lid of a square box slides to the right and drives a vortex. The velocity jumps at the lid's two ends,
# so the pressure is unbounded there. Try problem.parameters.Re=1000.
description: Steady flow in a square cavity under a sliding lid
coordinates:
  x: [0, 1]
  y: [0, 1]
fields:
  u: {}
  v: {}
  p: {up_to: constant}
parameters:
  Re: 100   # the Reynolds number, from the lid's speed and length
equations:
  momentum_x: u*u_x + v*u_y = -p_x + lap(u)/Re
  momentum_y: u*v_x + v*v_y = -p_y + lap(v)/Re
  mass: u_x + v_y = 0
conditions:
  ymax: [u = 1, v = 0]
  rest: [u = 0, v = 0]
figures:
  lines: [{x: 0.5}, {y: 0.5}]   # the centre lines, on which results are published
# From benchmarks/elements, at Re = 100 and 1000. At any other, the run is not scored.
reference: {source: data/cavity.csv, parameters: [Re]}
