# More points in the problem's focus.
name: focused
points: null       # points in the domain; null is chosen
points_on: {}      # points on each named place; the others are chosen
redraw: 10         # steps between draws; 0 keeps the first
cells: null        # a grid over the box, kept outside the focus, in place of points
focus_cells: null  # a grid over the box, kept inside the focus
batch: 8192        # the most rows of observations in one step
