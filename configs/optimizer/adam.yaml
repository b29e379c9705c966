# First-order steps: many and cheap, for large networks.
name: adam
steps: 10000       # steps in each window
total_steps: null  # steps shared among all windows, in place of steps
lr: 1.0e-3         # learning rate
decay: 0.9         # factor on the learning rate every decay_steps
decay_steps: 1000  # steps for each decay
