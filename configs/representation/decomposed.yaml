# A network for each region, for a kink where materials meet.
name: decomposed
width: null         # units in each hidden layer; null is chosen, and may grow
depth: 3            # hidden layers
activation: tanh    # tanh or sin
K: null             # Fourier features: 1 to K whole waves across each range
init: spread        # spread, xavier or torch
scale_inputs: true  # map the inputs to [-1, 1]
scale_fields: true  # make each field of order one
