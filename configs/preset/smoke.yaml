# The recipe with a tiny network, few points and few steps, to see that a set-up runs.
name: smoke
block: recipe
beneath: {}
above:
  tolerance: null
  representation: {width: 8, depth: 2, patches: false}
  sampler: {points: 128, points_on: null, batch: 128}
  schedule:
    slices: 4
    stages: 4
    time_march: {windows: 2}
  optimizer:
    warmup: 2
    gauss_newton: {steps: 3}
    adam: {steps: 10}
    lbfgs: {steps: 5}
