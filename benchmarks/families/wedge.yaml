description: Two materials that meet along a slanted line
coordinates: {x: [0, 1], y: [0, 1]}
fields: [T]
parameters: {s: 0.2}
vary: {s: [-0.5, 0.6]}
regions:
  left: {where: x < 0.5 + s*(y - 0.5), parameters: {k: 1}}
  right: {parameters: {k: 5}}
equations: {heat: div(k*grad(T)) = 0}
conditions: {xmin: T = 1, xmax: T = 0, rest: dn(T) = 0, interface: [jump(T) = 0, jump(k*dn(T)) = 0]}
outputs: {flow: "integral(k*dn(T), xmin)"}
