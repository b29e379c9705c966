defaults:
  - representation: auto
  - sampler: adaptive
  - schedule: auto
  - optimizer: gauss_newton
  - preset: default
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - _self_

seed: 0                 # one seed gives one result
device: auto            # auto, cpu, cuda or cuda:N
dtype: float64          # float64 or float32
tolerance: 1.0e-3       # the error wanted, over each field's variation; null only reports
max_seconds: 600        # ends a run that has not got there; null for no limit
loss:
  balance: scaled       # scaled, none, gradient_norm or ntk
  weights: {}           # a factor for each named term, on top of the balance
  reduction: mean       # mean or sum of each term's squares
figures: true           # draw the figures
animate: false          # draw an animation too
tensorboard: false      # log the history for TensorBoard
checkpoint_seconds: 15  # the longest time between checkpoints; 0 saves after every step

# The run folder has the resolved config, so Hydra writes no files of its own.
hydra:
  output_subdir: null
  job:
    chdir: false
  run:
    dir: outputs/${problem.name}/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: outputs/${problem.name}/${now:%Y-%m-%d_%H-%M-%S_%f}
