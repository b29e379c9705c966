# Adam, then L-BFGS with a line search.
name: lbfgs
steps: 3000        # steps in each window, after the warmup
total_steps: null  # steps shared among all windows, in place of steps
warmup: 500        # Adam steps taken first
lr: 1.0e-3         # learning rate of the warmup
memory: 50         # pairs of steps and gradients that are kept
