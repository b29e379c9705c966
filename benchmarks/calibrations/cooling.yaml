description: A law of heat loss against temperature, from 80 readings of one cooling curve
coordinates: {t: [0, 4]}
fields: [T]
unknowns:
  loss: {of: [T], guess: 1, positive: true, truth: 0.8 + 0.4*tanh(2*(T - 1))}
equations: {cooling: T_t = -loss*T}
conditions: {initial: T = 2}
observations:
  thermometer: {source: reference, synthetic: {points: 80, noise: 0.01}}
outputs:
  middling: loss(1)
  last: T(4)
reference: solver
