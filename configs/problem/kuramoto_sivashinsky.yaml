# Long waves grow, short ones are damped, and the flow passes energy from the first to the second.
# The coefficients and the start are those of Wang, Sankaran and Perdikaris, Comput. Methods Appl. Mech. Eng. 421 (2024).
description: A flame front that turns chaotic, so that early errors grow many times over
coordinates:
  x: [0, 2*pi]
  t: [0, t_end]
fields: [u]
parameters:
  alpha: 100/16
  beta: 100/16^2
  gamma: 100/16^4
  t_end: 1
periodic: [x]
equations:
  front: u_t + alpha*u*u_x + beta*u_xx + gamma*u_xxxx = 0
conditions:
  initial: u = cos(x)*(1 + sin(x))
reference: solver
