description: Self-heating of a slab, on the cool branch
coordinates: {x: [0, 1]}
fields: [u]
parameters: {b: 3, rate: b^2/(2*cosh(b/4)^2)}
equations:
  heat: u_xx + rate*exp(u) = 0
conditions: {boundary: u = 0}
exact:
  u: -2*log(cosh((x - 0.5)*b/2)/cosh(b/4))
