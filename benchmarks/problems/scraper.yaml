description: Stokes flow in a corner, where a wall slides under a blade at right angles to it
coordinates: {x: [0, 1], y: [0, 1]}
fields: {u: {}, v: {}, p: {up_to: constant}}
definitions:
  angle: atan2(y, x)
  stream: (pi^2/4*y - angle*(x + pi/2*y))/(pi^2/4 - 1)
equations:
  along: lap(u) = p_x
  across: lap(v) = p_y
  mass: u_x + v_y = 0
conditions:
  ymin: [u = 1, v = 0]
  xmin: [u = 0, v = 0]
  rest: ["u = d(stream, y)", "v = -d(stream, x)"]
exact:
  u: d(stream, y)
  v: -d(stream, x)
  p: -(2*x + pi*y)/((pi^2/4 - 1)*(x^2 + y^2))
