description: A narrow drop of dye that spreads in a channel with a smooth background
coordinates: {x: [0, 1], t: [0, 0.1]}
fields: [c]
parameters: {w: 2e-4, mass: 0.05}
definitions:
  spread: w^2 + 4*t
  profile: exp(-4*t)*cos(2*x) + mass/sqrt(pi*spread)*exp(-(x - 0.4537)^2/spread)
equations:
  diffusion: c_t = c_xx
conditions:
  initial, boundary: c = profile
exact:
  c: profile
