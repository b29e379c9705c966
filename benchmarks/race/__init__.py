"""Error against wall time: pinnrun beside jinns, scimba, DeepXDE, plain PyTorch and a classical solver."""
