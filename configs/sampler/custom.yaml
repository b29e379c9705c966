# Your own function. Any other key is an argument of it.
name: custom
target: null   # FILE:FUNCTION, called as FUNCTION(request)
points: null   # points in the domain; null is chosen
points_on: {}  # points on each named place; the others are chosen
redraw: 10     # steps between draws; 0 keeps the first
batch: 8192    # the most rows of observations in one step
