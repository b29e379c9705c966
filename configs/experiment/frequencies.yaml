description: "A slow and a fast sine fitted directly: which is learned first, with and without features"
shared: [problem=frequencies]
runs:
  plain: [representation=plain]
  fourier: [representation=fourier]
budget:
  representation: {width: 32, depth: 3, init: xavier, fourier: {K: 16}}
  sampler: {name: grid, points: 256}
  optimizer: {name: adam, adam: {total_steps: 4000}}
