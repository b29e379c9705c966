# A problem for pinnrun. It runs as it is: change it line by line into your own.
#   pinnrun check FILE      prints it as understood, and trains nothing
#   pinnrun problem=FILE    solves it
description: A heated rod, held cold at one end and cooled by air at the other

# t is time and the others are space. Leave t out for a steady problem.
coordinates:
  x: [0, L]
  t: [0, 600]

# What to solve for.
fields: [T]

# Any consistent units will do. These are SI, with degrees Celsius.
parameters:
  L: 0.1          # length
  k: 45           # conductivity
  rho_c: 3.6e6    # heat capacity of a volume
  q: 5.0e5        # heating of a volume, once it is fully on
  h: 200          # heat transfer coefficient
  T_air: 20

# To solve once for every design within some ranges:
# vary: {k: [15, 200], h: [50, 500]}

# Names for expressions that you use more than once.
definitions:
  heating: q*(1 - exp(-t/100))

# T_t and T_xx are derivatives, and lap(T) is the Laplacian. ^ is a power.
equations:
  heat: rho_c*T_t = k*T_xx + heating

# One for each boundary, and for each order in time. dn is the derivative along the outward normal.
conditions:
  initial: T = T_air
  xmin: T = T_air
  xmax: -k*dn(T) = h*(T - T_air)

# Fields to plot and export, or single numbers.
outputs:
  flux: -k*T_x
  tip: T(L, 600)

# To cut a hole in a domain of x and y:
#   shapes:
#     hole: {disk: {center: [0.05, 0.05], radius: 0.01}}
#   domain: box - hole
#
# To find h from measurements, take it out of the parameters and add:
#   unknowns:
#     h: {guess: 100, positive: true}
#   observations:
#     thermocouples: {source: measured.csv, sigma: 0.1}
#
# If the file has time stamps, and a column for each thermocouple:
#   observations:
#     thermocouples: {source: log.csv, columns: {t: Time, "T(0.02, t)": TC1, "T(0.08, t)": TC2}, sigma: 0.1}
