description: A driven string, through a sharp resonance
coordinates: {x: [0, 1]}
fields: {u: {complex: true}}
parameters: {f: 2}
vary: {f: [1, 5]}
definitions: {n: f*(1 + 0.005*i)}
equations: {wave: u_xx + n^2*u = 0}
conditions: {xmin: u = 0, xmax: u = 1}
outputs: {middle: u(0.5)}
exact: {u: sin(n*x)/sin(n)}
