"""Residuals, optimizers, schedules and the one loop."""
