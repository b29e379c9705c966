description: A slab of any thickness that cools for any time
coordinates: {x: [0, L], t: [0, end]}
fields: [T]
parameters: {L: 0.1, a: 1e-5, end: 100, air: 20}
vary: {L: [0.05, 0.2], a: [1e-6, 1e-4], end: [30, 300], air: [-10, 40]}
equations: {heat: T_t = a*T_xx}
conditions:
  initial: T = air + 50*sin(pi*x/L) + 20*sin(3*pi*x/L)
  boundary: T = air
outputs: {held: integral(T - air), middle: "T(L/2, end)"}
exact:
  T: air + 50*sin(pi*x/L)*exp(-a*t*(pi/L)^2) + 20*sin(3*pi*x/L)*exp(-a*t*(3*pi/L)^2)
