description: "convection: the error against the number of windows, on one total of steps"
shared: [problem=convection, schedule=time_march]
runs:
  windows=1: [schedule.windows=1]
  windows=2: [schedule.windows=2]
  windows=5: [schedule.windows=5]
  windows=10: [schedule.windows=10]
  windows=20: [schedule.windows=20]
budget:
  representation: {width: 12, depth: 3}
  sampler: {points: 800}
  optimizer: {gauss_newton: {total_steps: 300}}
