description: Van der Pol's oscillator, whose jumps take a millionth of its period
coordinates: {t: [0, 3000]}
fields: [y]
equations:
  circuit: y_tt = 1000*(1 - y^2)*y_t - y
conditions:
  initial: [y = 2, y_t = 0]
reference: solver
