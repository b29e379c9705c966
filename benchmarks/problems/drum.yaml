description: A round membrane that is shaken at its rim
coordinates: {x: [-1, 1], y: [-1, 1], t: [0, 10]}
fields: [u]
equations:
  wave: u_tt = lap(u)
conditions:
  initial: [u = mode, u_t = 0]
  boundary: u = mode
definitions:
  mode: cos(6*x + 3*y)*cos(sqrt(45)*t)
shapes:
  skin: {disk: {center: [0, 0], radius: 1}}
domain: skin
exact: {u: mode}
