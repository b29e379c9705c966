# The shear force V in a simply supported beam of unit length. It jumps under the point load, which a smooth
# network cannot do. Compare representation=plain and representation=enriched.
description: Shear force in a beam with a point load, which makes it jump
coordinates:
  x: [0, 1]
fields: [V]
parameters:
  q: 1     # distributed load
  P: 1     # point load
  a: 0.5   # where the point load acts
equations:
  shear: V_x = -q
# No value of V is given. The supports carry all the load, and the bending moment is zero at both.
constraints:
  forces: V(0) - V(1) = q + P
  moments: integral(V) = 0
# The place of the jump is given, and its size alpha is learned.
enrichment:
  alpha: {field: V, basis: -step(x - a)}
exact:
  V: q/2 + P*(1 - a) - q*x - P*step(x - a)

recipe:
  tolerance: 1.0e-6

classic:
  representation: {name: enriched, depth: 3, width: 32}
  sampler: {name: grid, points: 100}
  optimizer:
    adam: {steps: 3000, lr: 1.0e-3}
