"""Error against wall time: pinnrun beside DeepXDE, plain PyTorch and a classical solver."""
