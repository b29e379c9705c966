"""Finite elements by scikit-fem: the references of the large built-in problems, and a rival to time pinnrun against."""
