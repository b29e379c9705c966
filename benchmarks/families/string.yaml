description: The first mode of a string, whose eigenvalue passes those of other modes
coordinates: {x: [0, L]}
fields: [w]
parameters: {L: 1, s: 1}
vary: {L: [0.5, 4], s: [0.5, 2]}
unknowns: {lambda: {guess: 8, truth: s*pi^2/L^2}}
equations: {mode: s*w_xx + lambda*w = 0}
conditions: {boundary: w = 0}
constraints: {size: integral(w^2) = 1}
exact: {w: sqrt(2/L)*sin(pi*x/L)}
