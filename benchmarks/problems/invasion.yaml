description: A front of Fisher's equation that runs into an unstable state
coordinates: {x: [0, 200], t: [0, 80]}
fields: [u]
equations:
  growth: u_t = u_xx + u*(1 - u)
conditions:
  initial: u = front
  boundary: u = front
definitions:
  front: 1/(1 + exp((x - 20)/sqrt(6) - 5*t/6))^2
exact: {u: front}
