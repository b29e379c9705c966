# Heat flows through two materials in a row, so the temperature has a kink where they meet.
# Compare representation=plain and representation=decomposed.
description: Steady heat flow through two materials, with a kink between them
coordinates:
  x: [-1, 1]
  y: [-1, 1]
fields: [T]
parameters:
  k1: 0.3   # conductivities
  k2: 0.6
  T_left: 1
  T_right: 0.2
  T_middle: (k1*T_left + k2*T_right)/(k1 + k2)   # only for the closed form
regions:
  left: {where: x < 0, parameters: {k: k1}}
  right: {parameters: {k: k2}}
equations:
  laplace: lap(T) = 0
conditions:
  xmin: T = T_left
  xmax: T = T_right
  ymin, ymax: T_y = 0
  interface:
    - jump(T) = 0
    - jump(k*T_x) = 0
outputs:
  flux: k*T_x
exact:
  T: T_middle + x*where(x < 0, T_middle - T_left, T_right - T_middle)
figures:
  lines: [{y: 0}]

recipe:
  tolerance: 5.0e-7

classic:
  representation: {name: decomposed, depth: 3, width: 32}
  sampler:
    name: uniform
    points: 800   # 400 in each region
    points_on: {xmin: 120, xmax: 120, ymin: 240, ymax: 240, interface: 200}
  optimizer:
    adam: {steps: 5000, lr: 1.0e-3}
