description: Lorenz's chaotic convection
coordinates: {t: [0, 20]}
fields: [a, b, c]
equations:
  flow: a_t = 10*(b - a)
  contrast: b_t = a*(28 - c) - b
  profile: c_t = a*b - 8/3*c
conditions:
  initial: [a = 1, b = 1, c = 1]
reference: solver
