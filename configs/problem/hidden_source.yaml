# A round plate is cooled at its rim. Where it is heated is found from thermometers that are scattered over it.
# To use your own readings, with columns x, y and T: problem.observations.thermometers.source=FILE
description: The map of a heat source in a plate, found from noisy temperatures
coordinates:
  x: [-1, 1]
  y: [-1, 1]
fields: [T]
shapes:
  plate: {disk: {center: [0, 0], radius: 1}}
domain: plate
definitions:
  made_up: (1 - x^2 - y^2)*(1 + 2*exp(-3*((x - 0.3)^2 + (y - 0.2)^2)))   # the temperature that the data are drawn from
unknowns:
  source: {of: [x, y], guess: 5, truth: -lap(made_up)}
equations:
  heat: lap(T) + source = 0
conditions:
  boundary: T = 0
observations:
  thermometers:
    source: reference
    synthetic: {points: 120, noise: 0.01}
exact:
  T: made_up
