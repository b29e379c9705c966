description: A plate whose lower edge is hot on one half and cold on the other
coordinates: {x: [-1, 1], y: [0, 1]}
fields: [T]
places:
  hot: ymin where x < 0
equations:
  heat: lap(T) = 0
conditions:
  hot: T = 1
  ymin: T = 0
  rest: T = atan2(y, x)/pi
exact:
  T: atan2(y, x)/pi
