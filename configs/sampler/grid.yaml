# The centres of a fixed grid's cells.
name: grid
points: null   # points in the domain; null is chosen
points_on: {}  # points on each named place; the others are chosen
cells: null    # cells along each coordinate, in place of points
batch: 8192    # the most rows of observations in one step
