description: A plate whose lower edge is hot up to a point and cold beyond it
coordinates: {x: [-1, 1], y: [0, 1]}
fields: [T]
parameters: {a: 0.1234}
places:
  hot: ymin where x < a
equations:
  heat: lap(T) = 0
conditions:
  hot: T = 1
  ymin: T = 0
  rest: T = atan2(y, x - a)/pi
exact:
  T: atan2(y, x - a)/pi
