# A point source has no place in a pointwise residual, and no smooth network can take its logarithm.
# So the ansatz carries the fundamental solution, and the network learns only the smooth rest.
description: A well that pumps from a round island's aquifer
coordinates:
  x: [-R, R]
  y: [-R, R]
fields: [head]
parameters:
  R: 500              # radius of the island, m
  a: 200              # distance of the well from its centre, m
  Q: 0.01             # pumping rate, m^3/s
  transmissivity: 0.002
shapes:
  shore: {disk: {center: [0, 0], radius: R}}
domain: shore
definitions:
  drawdown(distance2): Q/(4*pi*transmissivity)*log(distance2/R^2)
equations:
  flow: lap(head) = 0   # everywhere but at the well
conditions:
  shore: head = 0
ansatz:
  head: drawdown((x - a)^2 + y^2) + net
outputs:
  centre: head(0, 0)
# By the method of images.
exact:
  head: drawdown((x - a)^2 + y^2) - drawdown(((x - R^2/a)^2 + y^2)*a^2/R^2)
