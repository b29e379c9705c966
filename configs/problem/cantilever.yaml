# A flat steel bar, in millimetres, newtons and megapascals. One end is clamped, and a load pulls the other down.
# The stress is unbounded along the edges of the clamp, and any force that leaks there shows at the tip.
description: A clamped steel bar that bends under a load at its end, in three dimensions
coordinates:
  x: [0, length]
  y: [-width/2, width/2]
  z: [-height/2, height/2]
fields: [u, v, w]   # the displacements along x, y and z
parameters:
  length: 100
  width: 20
  height: 10
  E: 210000   # Young's modulus
  nu: 0.3     # Poisson's ratio
  load: 200
  mu: E/(2*(1 + nu))
  lambda: 2*mu*nu/(1 - 2*nu)
definitions:
  swelling: u_x + v_y + w_z
  sxx: lambda*swelling + 2*mu*u_x
  syy: lambda*swelling + 2*mu*v_y
  szz: lambda*swelling + 2*mu*w_z
  sxy: mu*(u_y + v_x)
  sxz: mu*(u_z + w_x)
  syz: mu*(v_z + w_y)
  # The traction on a face.
  tx: sxx*nx + sxy*ny + sxz*nz
  ty: sxy*nx + syy*ny + syz*nz
  tz: sxz*nx + syz*ny + szz*nz
equations:
  balance_x: div([sxx, sxy, sxz]) = 0
  balance_y: div([sxy, syy, syz]) = 0
  balance_z: div([sxz, syz, szz]) = 0
conditions:
  xmin: [u = 0, v = 0, w = 0]
  xmax: [tx = 0, ty = 0, tz = -load/(width*height)]
  rest: [tx = 0, ty = 0, tz = 0]
# By statics, the clamp's force is the load, and its moment is -load*length.
outputs:
  tip_deflection: w(length, 0, 0)
  reaction_force: integral(tz, xmin)
  reaction_moment: integral(z*tx, xmin)   # about the y axis
# From benchmarks/elements. With other parameters, the run is not scored.
reference: {source: data/cantilever.csv, parameters: [length, width, height, E, nu, load]}

recipe:
  # This binds v, the sideways swelling, which is 400 times smaller than the deflection.
  tolerance: 0.05
