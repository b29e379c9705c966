# Kirsch's plate: a unit hole in a plate that is pulled along x with unit stress.
# The stress peaks at the hole, so where the points go decides the error.
# Compare sampler=grid and sampler=focused, with representation.patches=false.
description: Stress around a hole in a plate under tension
coordinates:
  x: [-3, 3]
  y: [-3, 3]
# The polar stresses: radial, hoop and shear.
fields: [srr, stt, srt]
shapes:
  hole: {disk: {center: [0, 0], radius: 1}}
domain: box - hole
definitions:
  r: sqrt(x^2 + y^2)
  cos2: (x^2 - y^2)/r^2   # cos and sin of twice the angle
  sin2: 2*x*y/r^2
  dr(f): (x*d(f, x) + y*d(f, y))/r
  dtheta(f): x*d(f, y) - y*d(f, x)
  # The closed form for an endless plate.
  radial: (1 - r^-2)/2 + (1 - 4*r^-2 + 3*r^-4)*cos2/2
  hoop: (1 + r^-2)/2 - (1 + 3*r^-4)*cos2/2
  shear: -(1 + 2*r^-2 - 3*r^-4)*sin2/2
equations:
  radial_balance: dr(srr) + dtheta(srt)/r + (srr - stt)/r = 0
  hoop_balance: dr(srt) + dtheta(stt)/r + 2*srt/r = 0
  compatibility: lap(srr + stt) = 0
conditions:
  hole: [srr = 0, srt = 0]
  rest: [srr = radial, stt = hoop, srt = shear]   # the four sides of the square
outputs:
  von_mises: sqrt(srr^2 - srr*stt + stt^2 + 3*srt^2)
exact: {srr: radial, stt: hoop, srt: shear}
focus: {where: r <= 2, density: 3}
figures:
  lines: [{x: 0}]   # through the points of highest stress

recipe:
  tolerance: 2.0e-5

classic:
  problem:
    inputs: [r/3, x/r, y/r]
  representation: {name: plain, depth: 4, width: 64}
  sampler:
    name: focused
    points: 256
    points_on: {hole: 256, rest: 256}
    # Each of these leaves 256 points in the domain.
    grid: {cells: [20, 14]}
    focused: {cells: [14, 13], focus_cells: [23, 23]}
    redraw: 0
    adaptive: {redraw: 100}
  optimizer:
    adam: {steps: 30000, lr: 1.0e-3}
  loss:
    weights: {hole: 10, rest: 10}
