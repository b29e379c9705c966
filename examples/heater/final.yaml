description: A heater in a metal block, with a law for its loss, and a forecast at 10 W
coordinates: {t: [0, 1200]}
fields: [T_heater, T_block]
cases:
  low: {power: 2}
  high: {power: 18}
  planned: {power: 10}
unknowns:
  C_heater: {guess: 5, range: [1, 100]}    # heat capacities, J/K
  C_block: {guess: 50, positive: true}
  contact: {guess: 1, positive: true}      # conductances, W/K
  loss: {of: [T_block], guess: 0.1, positive: true}
  T_air: {guess: 21, std: 0.5}             # from the thermometer on the wall
  gain: {guess: 1, std: 0.01}              # the supply's power is good to 1%
definitions:
  flow: contact*(T_heater - T_block)
equations:
  heater: C_heater*d(T_heater, t) = gain*power - flow
  block: C_block*d(T_block, t) = flow - loss*(T_block - T_air)
conditions:
  initial: [T_heater = T_air, T_block = T_air]
observations:
  morning: {source: low.csv, case: low, columns: {t: Time, T_heater: CH1, T_block: CH2}, sigma: 0.05, robust: true}
  afternoon: {source: high.csv, case: high, columns: {t: Time, T_heater: CH1, T_block: CH2}, sigma: 0.05}
outputs:
  hottest: T_heater(1200)
  loss_at_60: loss(60)
