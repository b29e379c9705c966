# Ice at 0 °C melts from a warm wall, and the water fills 0 < X < s(t). A condition cannot stand at a moving point,
# so x = X/s maps the water to [0, 1]. Then T_X is T_x/s, and T_t at a fixed X is T_t - x*s_t/s*T_x.
description: Stefan's problem, in a coordinate that stretches with the melt
coordinates:
  x: [0, 1]
  t: [0, 3600]
fields: [T, s]
parameters:
  k: 0.6          # W/(m K)
  rho: 1000       # kg/m^3
  cp: 4200        # J/(kg K)
  latent: 334000  # J/kg
  T_wall: 20      # °C
  s0: 0.001       # m: the map needs a thin layer of water to start from
equations:
  heat: rho*cp*(T_t - x*s_t/s*T_x) = k*T_xx/s^2
  front: rho*latent*s_t = -k*T_x(1, t)/s
conditions:
  initial: [T = T_wall*(1 - x), s = s0]
  xmin: T = T_wall
  xmax: T = 0
outputs:
  melted: s(0, 3600)
