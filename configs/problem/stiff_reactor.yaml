# A is used up as it turns into B, and the heat speeds that up. The tank runs away, burns out, cools and fills again.
# With representation.patches=false a network tries it, and takes far longer.
description: A cooled, stirred reactor that ignites again and again, each time within a fraction of a second
coordinates:
  t: [0, 540]
fields: [c, T]
parameters:
  residence: 60     # s
  c_feed: 2         # mol/L
  T_feed: 350       # K
  T_coolant: 320    # K
  k0: 1.2e9         # 1/s
  activation: 8750  # K, the activation energy over the gas constant
  heating: 209      # K L/mol, the heat of reaction over rho*cp
  cooling: 0.1      # 1/s, UA over rho*cp*V
definitions:
  rate: k0*exp(-activation/T)*c
equations:
  mass: c_t = (c_feed - c)/residence - rate
  heat: T_t = (T_feed - T)/residence + heating*rate - cooling*(T - T_coolant)
conditions:
  initial: [c = c_feed, T = T_feed]
outputs:
  conversion: 1 - c/c_feed
reference: solver
