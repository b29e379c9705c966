# One network of the coordinates.
name: plain
width: null         # units in each hidden layer; null is chosen, and may grow
depth: 3            # hidden layers
activation: tanh    # tanh or sin
init: spread        # spread, xavier or torch
scale_inputs: true  # map the inputs to [-1, 1]
scale_fields: true  # make each field of order one
