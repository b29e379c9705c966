description: A cooling rod that is heated along its length by one short Gaussian pulse
coordinates: {x: [0, pi], t: [0, 2]}
fields: [T]
parameters: {start: 0.7, w: 2e-4, energy: 0.4}
equations:
  heat: T_t = T_xx + energy*sin(x)*exp(-((t - start)/w)^2)/(w*sqrt(pi))
conditions:
  initial: T = sin(x)
  boundary: T = 0
exact:
  T: sin(x)*(exp(-t) + energy/2*exp(start - t + w^2/4)*erfc((start - t)/w + w/2))
