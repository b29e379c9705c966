"""A problem file becomes a checked, symbolic Problem."""
