description: A drug that is cleared over a day, and injected again within three seconds
coordinates: {t: [0, 24]}
fields: [c]
parameters: {k: 0.2, start: 8, duration: 3/3600, dose: 0.5}
equations:
  balance: c_t = -k*c + dose/duration*(step(t - start) - step(t - start - duration))
conditions:
  initial: c = 1
exact:
  c: exp(-k*t) + dose/(duration*k)*(exp(-k*max(t - start - duration, 0)) - exp(-k*max(t - start, 0)))
