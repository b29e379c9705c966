description: A wall of two layers, whose interface moves
coordinates: {x: [0, a + b]}
fields: [T]
parameters: {a: 0.2, b: 0.05, k1: 0.8, k2: 0.04, h: 25, q: 25/(a/k1 + b/k2 + 1/h)}
vary: {a: [0.05, 0.4], b: [0.005, 0.2], k1: [0.3, 2], k2: [0.02, 0.2]}
regions:
  brick: {where: x < a, parameters: {k: k1}}
  foam: {parameters: {k: k2}}
equations: {heat: div(k*grad(T)) = 0}
conditions:
  xmin: T = 20
  xmax: -k*dn(T) = h*(T + 5)
  interface: [jump(T) = 0, jump(k*dn(T)) = 0]
outputs: {loss: -k1*T_x(0), joint: T(a), flux: -k*T_x}
exact:
  T: where(x < a, 20 - q*x/k1, 20 - q*a/k1 - q*(x - a)/k2)
