# The published set-up, from the problem's classic block.
name: classic
block: classic
beneath:
  dtype: float32
  tolerance: null
  max_seconds: null
  loss: {balance: none}
  representation: {activation: tanh, init: torch, scale_inputs: false, scale_fields: false, patches: false}
  sampler: {name: uniform, uniform: {redraw: 0}}
  schedule: {name: naive}
  optimizer: {name: adam, decay: 1}
above:
  optimizer:
    gauss_newton: {dtype: float64}
