description: A tank that is fed for any time
coordinates: {t: [0, 10]}
fields: [h]
parameters: {off: 3, tau: 1}
vary: {off: [0.5, 8], tau: [0.05, 5]}
equations: {level: tau*h_t = step(off - t) - h}
conditions: {initial: h = 0}
outputs: {top: h(off)}
exact:
  h: (1 - exp(-min(t, off)/tau))*exp(-max(t - off, 0)/tau)
