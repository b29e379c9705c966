description: A soliton of the Korteweg-de Vries equation that goes round twice
coordinates: {x: [-20, 20], t: [0, 20]}
fields: [u]
equations:
  wave: u_t + 6*u*u_x + u_xxx = 0
conditions:
  initial: u = 2*sech(x)^2
periodic: [x]
reference: solver
