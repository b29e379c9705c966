"""References, errors and the verdict."""
