"""Shapes, places, normals and quadrature."""
