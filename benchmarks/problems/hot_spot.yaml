description: A plate with a narrow source whose tails are long
coordinates: {x: [0, 1], y: [0, 1]}
fields: [T]
parameters: {w: 1e-3, power: 1}
definitions:
  r2: (x - 0.55)^2 + (y - 0.3)^2 + w^2
  profile: x*y - power/(4*pi)*log(r2)
equations:
  heat: lap(T) + power*w^2/(pi*r2^2) = 0
conditions:
  boundary: T = profile
exact:
  T: profile
