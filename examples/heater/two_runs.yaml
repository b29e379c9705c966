description: A heater in a metal block, from runs at 2 W and at 18 W
coordinates: {t: [0, 1200]}
fields: [T_heater, T_block]
parameters: {T_air: 21}
cases:
  low: {power: 2}
  high: {power: 18}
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
  morning: {source: low.csv, case: low, columns: {t: Time, T_heater: CH1, T_block: CH2}, sigma: 0.05, robust: true}
  afternoon: {source: high.csv, case: high, columns: {t: Time, T_heater: CH1, T_block: CH2}, sigma: 0.05}
