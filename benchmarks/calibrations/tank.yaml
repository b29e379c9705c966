description: The inflow of a leaking tank against time, from 60 readings of its level
coordinates: {t: [0, 10]}
fields: [level]
unknowns:
  inflow: {of: [t], guess: 1, truth: 0.5 + 2*exp(-(t - 3)^2) + exp(-(t - 7)^2/3)}
equations: {balance: level_t = inflow - 0.4*level}
conditions: {initial: level = 0}
observations:
  gauge: {source: reference, synthetic: {points: 60, noise: 0.03}}
outputs:
  peak: inflow(3)
  halfway: level(5)
reference: solver
