description: A boundary layer of any thinness
coordinates: {x: [0, 1]}
fields: [u]
parameters: {e: 0.01}
vary: {e: [1e-4, 1]}
equations: {transport: u_x = e*u_xx}
conditions: {xmin: u = 0, xmax: u = 1}
outputs: {wall: u_x(1)}
exact:
  u: (exp((x - 1)/e) - exp(-1/e))/(1 - exp(-1/e))
