description: A plate with a round heater a five-hundredth as wide
coordinates: {x: [0, 1], y: [0, 1]}
fields: [T]
parameters: {w: 1e-3, power: 1}
definitions:
  r2: (x - 0.4)^2 + (y - 0.7)^2
  background: exp(x)*sin(y)
equations:
  heat: lap(T) + where(r2 < w^2, power/(pi*w^2), 0) = 0
conditions:
  boundary: T = background - power/(4*pi)*log(r2)
exact:
  T: background - power/(4*pi)*where(r2 < w^2, log(w^2) + r2/w^2 - 1, log(r2))
