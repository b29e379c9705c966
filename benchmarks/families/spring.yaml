description: A damped spring, through up to six swings
coordinates: {t: [0, 10]}
fields: [u]
parameters: {m: 1, c: 0.4, k: 4, g: c/(2*m), w: sqrt(k/m - g^2)}
vary: {m: [0.5, 2], c: [0.1, 1], k: [1, 8]}
equations: {motion: m*u_tt + c*u_t + k*u = 0}
conditions: {initial: [u = 1, u_t = 0]}
outputs: {last: u(10)}
exact: {u: exp(-g*t)*(cos(w*t) + g/w*sin(w*t))}
