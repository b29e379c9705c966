description: A state that falls into either of two wells, and so jumps with its start
coordinates: {t: [0, 40]}
fields: [u]
parameters: {start: 0.9}
vary: {start: [0.1, 1]}
equations: {wells: u_t = 4*u*(u - 0.37)*(1 - u) + 0.1*exp(-t)}
conditions: {initial: u = start}
