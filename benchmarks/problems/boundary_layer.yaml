description: Advection against a little diffusion
coordinates: {x: [0, 1]}
fields: [c]
parameters: {peclet: 40}
equations:
  transport: peclet*c_x = c_xx
conditions: {xmin: c = 0, xmax: c = 1}
exact:
  c: (exp(peclet*(x - 1)) - exp(-peclet))/(1 - exp(-peclet))
