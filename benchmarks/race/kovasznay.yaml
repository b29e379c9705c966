# Kovasznay's flow behind a grid: a steady solution of the Navier-Stokes equations in closed form.
coordinates:
  x: [-0.5, 1]
  y: [-0.5, 1.5]
fields: [u, v, p]
parameters:
  nu: 1/20
definitions:
  decay: 1/(2*nu) - sqrt(1/(4*nu^2) + 4*pi^2)
  speed_x: 1 - exp(decay*x)*cos(2*pi*y)
  speed_y: decay/(2*pi)*exp(decay*x)*sin(2*pi*y)
equations:
  momentum_x: u*u_x + v*u_y = -p_x + nu*lap(u)
  momentum_y: u*v_x + v*v_y = -p_y + nu*lap(v)
  continuity: u_x + v_y = 0
conditions:
  xmax: [u = speed_x, v = speed_y, p = (1 - exp(2*decay*x))/2]
  rest: [u = speed_x, v = speed_y]
