description: "helmholtz under Adam: a plain network, the modified MLP and PirateNet"
shared: [problem=helmholtz]
runs:
  plain: [representation=plain]
  modified_mlp: [representation=module, representation.target=modified_mlp]
  piratenet: [representation=module, representation.target=piratenet]
budget:
  representation: {width: 24, depth: 3, init: xavier, module: {width: 24, depth: 3}}
  sampler: {name: uniform, points: 512}
  optimizer: {name: adam, adam: {total_steps: 3000}}
