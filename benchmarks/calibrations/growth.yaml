description: Two constants of logistic growth, from 25 counts whose sigma is not stated
coordinates: {t: [0, 8]}
fields: [n]
unknowns:
  rate: {guess: 0.6, positive: true, truth: 0.9}
  capacity: {guess: 30, positive: true, truth: 20}
equations: {growth: n_t = rate*n*(1 - n/capacity)}
conditions: {initial: n = 1}
observations:
  counts: {source: reference, synthetic: {points: 25, noise: 0.05}}
outputs:
  halfway: log(capacity - 1)/rate
  last: n(8)
exact: {n: 20/(1 + 19*exp(-0.9*t))}
