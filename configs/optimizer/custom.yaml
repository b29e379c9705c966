# Your own class. Any other key is an argument of it.
name: custom
target: null       # FILE:CLASS, built as CLASS(settings, vector)
steps: 3000        # steps in each window, after the warmup
total_steps: null  # steps shared among all windows, in place of steps
warmup: 0          # Adam steps taken first
lr: 1.0e-3         # learning rate, for your class and for the warmup
