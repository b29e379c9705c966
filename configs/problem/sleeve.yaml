description: A hot wire in a sleeve of any radius and material, where some insulation cools it best
coordinates:
  x: [0, R]     # a quarter of the section, by symmetry
  y: [0, R]
fields: [T]
parameters:
  a: 1.0e-3     # the wire's radius, m
  R: 4.0e-3     # the sleeve's
  k: 0.15       # its conductivity, W/(m K)
  h: 30         # cooling by the air, W/(m^2 K)
  T_wire: 80
  T_air: 20
vary:
  R: [2.0e-3, 1.0e-2]
  k: [0.05, 0.4]
shapes:
  outside: {disk: {center: [0, 0], radius: R}}
  wire: {disk: {center: [0, 0], radius: a}}
domain: box & outside - wire
equations:
  heat: lap(T) = 0
conditions:
  wire: T = T_wire
  outside: -k*dn(T) = h*(T - T_air)
  rest: dn(T) = 0
outputs:
  cooling: 4*integral(h*(T - T_air), outside)     # W/m
  touch: integral(T, outside)/(pi*R/2)            # the surface's temperature
  area: pi*(R^2 - a^2)
exact:
  T: T_wire - (T_wire - T_air)*log(sqrt(x^2 + y^2)/a)/(log(R/a) + k/(h*R))
