description: Diffusion through a slab with an absorbing membrane a twenty-thousandth as thick
coordinates: {x: [0, 1]}
fields: [c]
parameters: {a: 0.35, w: 2.5e-5, uptake: 2, m: sqrt(uptake/(2*w))}
definitions:
  within: min(max(x - a, -w), w)
  profile: cosh(m*within) - sinh(m*within)/m + (m*sinh(m*within) - cosh(m*within))*(x - a - within)
equations:
  diffusion: c_xx = where(abs(x - a) < w, m^2, 0)*c
conditions:
  boundary: c = profile
exact:
  c: profile
