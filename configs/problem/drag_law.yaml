# A mass on a spring swings in a fluid. How its drag depends on its speed is found from its position alone.
# To use your own readings, with columns t and x: problem.observations.positions.source=FILE
description: The law of drag on a swinging mass, found from noisy positions
coordinates:
  t: [0, 12]
fields: [x, v]
parameters:
  stiffness: 1   # for a unit of mass
unknowns:
  drag: {of: [v], guess: 0.2, truth: 0.1 + 0.5*v^2}   # the force over the speed
equations:
  motion: x_t = v
  forces: v_t = -stiffness*x - drag*v
conditions:
  initial: [x = 1.5, v = 0]
observations:
  positions:
    source: reference
    columns: {t: t, x: x}
    synthetic: {points: 200, noise: 0.01}
reference: solver
