description: A rod with a smooth load, and a narrow Gaussian one from a wire around it
coordinates: {x: [0, 1]}
fields: [T]
parameters: {a: 0.62, w: 1e-4, power: 0.5}
definitions:
  s: (x - a)/w
  profile: sin(3*x) - power*w/2*(s*erf(s) + exp(-s^2)/sqrt(pi))
equations:
  heat: T_xx + 9*sin(3*x) + power/(w*sqrt(pi))*exp(-s^2) = 0
conditions:
  boundary: T = profile
exact:
  T: profile
