# Chosen from the problem: regions, an enrichment, and Fourier features if it needs them.
name: auto
width: null         # units in each hidden layer; null is chosen, and may grow
depth: 3            # hidden layers
activation: tanh    # tanh or sin
K: null             # Fourier features: 1 to K whole waves across each range; null is chosen
init: spread        # spread, xavier or torch
scale_inputs: true  # map the inputs to [-1, 1]
scale_fields: true  # make each field of order one
patches: true       # polynomial patches may correct the answer; false keeps the network alone
