description: A front of Burgers' equation that crosses a square
coordinates: {x: [0, 1], y: [0, 1], t: [0, 2]}
fields: [u]
equations:
  momentum: u_t + u*(u_x + u_y) = 0.02*lap(u)
conditions:
  initial: u = front
  boundary: u = front
definitions:
  front: 1/(1 + exp((x + y - t)/0.04))
exact: {u: front}
