description: A damped string over two periods
coordinates: {x: [0, 2], t: [0, 4]}
fields: [u]
equations:
  wave: u_tt + u_t/2 = u_xx
conditions:
  initial: [u = sin(pi*x), u_t = 0]
  boundary: u = 0
reference: solver
