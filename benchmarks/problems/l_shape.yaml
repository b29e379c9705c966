description: Laplace's equation in an L, where u goes as r to the power 2/3 at the inner corner
coordinates: {x: [-1, 1], y: [-1, 1]}
fields: [u]
shapes:
  notch: {rectangle: {low: [-1, -1], high: [0, 0]}}
domain: box - notch
definitions:
  corner: (x^2 + y^2)^(1/3)*cos(2/3*atan2(y - x, y + x))
equations:
  laplace: lap(u) = 0
conditions:
  notch: u = 0
  rest: u = corner
exact:
  u: corner
