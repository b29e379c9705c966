description: Thirty orbits of eccentricity 0.9
coordinates: {t: [0, 200]}
fields: [p, q]
equations:
  along: p_tt = -p/(p^2 + q^2)^1.5
  across: q_tt = -q/(p^2 + q^2)^1.5
conditions:
  initial: [p = 0.1, q = 0, p_t = 0, q_t = sqrt(19)]
reference: solver
