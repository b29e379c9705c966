"""A job carried from its checks to its folder: the clock, signals, checkpoints and sweeps."""
