# Implicit Gauss-Legendre steps in time, for u_t = N[u].
name: runge_kutta
stages: 32           # stages of each step
windows: 1           # steps: a count, or a list of edges
stage_outputs: false # true gives an output for each stage; false makes the stage's time an input
