description: A plate that is heated through a pad of any width and place
coordinates: {x: [0, 2], y: [0, 1]}
fields: [T]
parameters: {c: 1, w: 0.2}
vary: {c: [0.6, 1.4], w: [0.1, 0.4]}
places: {pad: ymax where abs(x - c) < w}
equations: {heat: lap(T) = 0}
conditions: {pad: dn(T) = 1/w, ymin: T = 0, rest: dn(T) = 0}
outputs: {peak: "integral(T, pad)/(2*w)"}
