description: "beam: a smooth network beside one that is given the jump"
shared: [problem=beam]
runs:
  plain: [representation=plain]
  enriched: [representation=enriched]
budget:
  representation: {width: 32, depth: 3}
  sampler: {name: grid, points: 100}
  optimizer: {name: adam, adam: {total_steps: 3000}}
