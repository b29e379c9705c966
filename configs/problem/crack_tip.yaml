# Antiplane shear with unit modulus. The displacement is odd across the slit, so only the upper half is solved.
description: Laplace's equation around a slit, where u goes as the square root of r
coordinates:
  x: [-1, 1]
  y: [0, 1]
fields: [u]
parameters:
  intensity: 1
  load: 0.5
definitions:
  r: sqrt(x^2 + y^2)
  # The angle from the x axis, written so that its branch cut lies outside the domain.
  theta: pi/2 - atan2(x, y)
  tip: sqrt(2*r/pi)*sin(theta/2)
  far: intensity*tip + load*exp(x)*sin(y)
places:
  slit: ymin where x < 0
equations:
  laplace: lap(u) = 0
conditions:
  slit: dn(u) = -load*exp(x)
  ymin: u = 0
  xmin, xmax, ymax: u = far
enrichment:
  K: {field: u, basis: tip}
focus: {where: r < 0.3, density: 4}
exact:
  u: far
