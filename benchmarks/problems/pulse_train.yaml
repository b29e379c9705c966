description: A leaking store that is filled by 223 short pulses
coordinates: {t: [0, 200]}
fields: [u]
equations:
  store: u_t = -u + where(sin(7*t) > 0.999, 50, 0)
conditions:
  initial: u = 0
reference: solver
