description: "two_material: one network beside one for each material"
shared: [problem=two_material]
runs:
  plain: [representation=plain]
  decomposed: [representation=decomposed]
budget:
  representation: {width: 16, depth: 3}
  sampler: {name: uniform, points: 800}
  optimizer: {name: adam, adam: {total_steps: 2500}}
