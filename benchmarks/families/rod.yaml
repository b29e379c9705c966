description: A heated, cooled rod with eight parameters
coordinates: {x: [0, L]}
fields: [T]
parameters: {m: sqrt(2*h/(k*b)), far: air + q/(k*m^2)}
vary: {L: [0.03, 0.1], b: [1e-3, 3e-3], k: [50, 400], h: [10, 100], air: [0, 30], left: [80, 120], right: [40, 60], q: [0, 1e6]}
equations: {heat: k*T_xx + q = 2*h/b*(T - air)}
conditions: {xmin: T = left, xmax: T = right}
outputs: {inflow: -k*b*T_x(0)}
exact:
  T: far + ((left - far)*sinh(m*(L - x)) + (right - far)*sinh(m*x))/sinh(m*L)
