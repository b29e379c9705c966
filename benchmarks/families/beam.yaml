description: A beam whose load passes through zero, and covers any part of it
coordinates: {x: [0, 1]}
fields: [w]
parameters: {q: 1, a: 0.5}
vary: {q: [-1, 2], a: [0.2, 0.8]}
equations: {sag: -w_xx = q*step(x - a)}
conditions: {boundary: w = 0}
outputs: {middle: w(0.5)}
exact:
  w: q*((1 - a)^2*x - max(x - a, 0)^2)/2
