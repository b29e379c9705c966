description: "oscillation: a plain network beside one with Fourier features"
shared: [problem=oscillation]
runs:
  plain: [representation=plain]
  fourier: [representation=fourier]
budget:
  representation: {width: 32, depth: 3, init: xavier, fourier: {K: 16}}
  sampler: {name: uniform, points: 256}
  optimizer: {name: adam, adam: {total_steps: 3000}}
