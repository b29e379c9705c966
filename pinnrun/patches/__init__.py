"""Local polynomial patches: their cells, their rows, and their sparse least-squares solve."""
