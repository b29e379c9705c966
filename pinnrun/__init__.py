"""An experiment runner for physics-informed neural networks."""
