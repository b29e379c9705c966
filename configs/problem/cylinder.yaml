# The benchmark 2D-1 of Schäfer and Turek (1996), in metres and seconds, with unit density. Its Reynolds number is 20.
# The cylinder stands 5 mm below the middle of the channel, so the lift is small but not zero.
description: Drag and lift on a cylinder in a channel, in steady flow
coordinates:
  x: [0, 2.2]
  y: [0, height]
fields: [u, v, p]
parameters:
  height: 0.41
  diameter: 0.1
  speed: 0.2   # the mean over the inlet
  nu: 1e-3     # kinematic viscosity
shapes:
  obstacle: {disk: {center: [0.2, 0.2], radius: diameter/2}}
domain: box - obstacle
definitions:
  # The stress on the cylinder. The normal points into it.
  stress_x: p*nx - nu*dn(u)
  stress_y: p*ny - nu*dn(v)
equations:
  momentum_x: u*u_x + v*u_y = -p_x + nu*lap(u)
  momentum_y: u*v_x + v*v_y = -p_y + nu*lap(v)
  mass: u_x + v_y = 0
conditions:
  xmin: [u = 6*speed*y*(height - y)/height^2, v = 0]
  xmax: [nu*u_x = p, v_x = 0]   # a free outlet
  rest: [u = 0, v = 0]
# Nabh (1998) gives 5.57953523384, 0.010618948146 and 0.11752016697.
outputs:
  drag: 2*integral(stress_x, obstacle)/(speed^2*diameter)
  lift: 2*integral(stress_y, obstacle)/(speed^2*diameter)
  pressure_difference: p(0.2 - diameter/2, 0.2) - p(0.2 + diameter/2, 0.2)
# From benchmarks/elements. With other parameters, the run is not scored.
reference: {source: data/cylinder.csv, parameters: [height, diameter, speed, nu]}
