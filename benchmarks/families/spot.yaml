description: A narrow source anywhere on a rod
coordinates: {x: [0, 1]}
fields: [T]
parameters: {c: 0.5, w: 0.02}
vary: {c: [0.2, 0.8], w: [0.01, 0.1]}
equations: {heat: -T_xx = exp(-((x - c)/w)^2)/w}
conditions: {boundary: T = 0}
outputs: {peak: T(c)}
