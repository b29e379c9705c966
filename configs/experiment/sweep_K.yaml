description: "oscillation: the error against the number of Fourier features"
shared: [problem=oscillation, representation=fourier]
runs:
  K=1: [representation.K=1]
  K=2: [representation.K=2]
  K=4: [representation.K=4]
  K=8: [representation.K=8]
  K=16: [representation.K=16]
  K=32: [representation.K=32]
budget:
  representation: {width: 32, depth: 3, init: xavier}
  sampler: {name: uniform, points: 256}
  optimizer: {name: adam, adam: {total_steps: 2500}}
