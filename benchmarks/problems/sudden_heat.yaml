description: A wall whose face is suddenly heated
coordinates: {x: [0, 0.2], t: [0, 3600]}
fields: [T]
parameters: {a: 1.0e-6}
definitions:
  similar: 20 + 60*erfc(x/sqrt(4*a*t))
equations:
  heat: T_t = a*T_xx
conditions: {initial: T = 20, xmin: T = 80, xmax: T = similar}
exact: {T: similar}
