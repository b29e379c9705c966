description: "allen_cahn: all times at once beside causal weights"
shared: [problem=allen_cahn]
runs:
  naive: [schedule=naive]
  causal: [schedule=causal]
budget:
  representation: {width: 20, depth: 3}
  sampler: {points: 2000}
  optimizer: {gauss_newton: {total_steps: 300}}
