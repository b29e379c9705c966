# A wave that crosses the domain about thirteen times. Trained on all times at once, it fades to zero.
# Compare schedule=naive and schedule=time_march, with representation.patches=false.
description: A sine wave carried at high speed, which must be learned in windows of time
coordinates:
  x: [0, 2*pi]
  t: [0, 1]
fields: [u]
parameters:
  beta: 80   # speed
periodic: [x]
equations:
  transport: u_t + beta*u_x = 0
conditions:
  initial: u = sin(x)
exact:
  u: sin(x - beta*t)

recipe:
  tolerance: 3.0e-5
  schedule: {time_march: {windows: 10}}

classic:
  problem:
    periodic: null   # a penalty takes its place
    conditions:
      xmin: u(0, t) = u(2*pi, t)
  representation: {name: plain, depth: 4, width: 64, scale_inputs: true}
  sampler:
    name: grid
    points: 16384
    points_on: {initial: 128, xmin: 128}
    grid: {cells: [64, 256]}   # in x and t, for each window
  schedule: {name: time_march, time_march: {windows: 10, scale_time: false}}
  optimizer:
    adam: {total_steps: 200000, lr: 1.0e-4}
