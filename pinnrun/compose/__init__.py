"""From overrides, presets and recipes to one checked job. Nothing here imports Hydra, SymPy or torch."""
