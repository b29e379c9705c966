description: A heater in a metal block, from one run at 2 W
coordinates: {t: [0, 1200]}
fields: [T_heater, T_block]
parameters: {power: 2, T_air: 21}
unknowns:
  C_heater: {guess: 5, positive: true}   # heat capacities, J/K
  C_block: {guess: 50, positive: true}
  contact: {guess: 1, positive: true}    # conductances, W/K
  loss: {guess: 0.1, positive: true}
definitions:
  flow: contact*(T_heater - T_block)
equations:
  heater: C_heater*d(T_heater, t) = power - flow
  block: C_block*d(T_block, t) = flow - loss*(T_block - T_air)
conditions:
  initial: [T_heater = T_air, T_block = T_air]
observations:
  low:
    source: low.csv
    columns: {t: Time, T_heater: CH1, T_block: CH2}
outputs:
  time_constant: (C_heater + C_block)/loss
