"""Symbolic terms become rows of numbers, with their Jacobian."""
