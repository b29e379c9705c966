description: "burgers_discovery: the error of the unknowns against the noise and the number of observations"
shared: [problem=burgers_discovery]
runs:
  points=200 noise=0.001:
    - problem.observations.measurements.synthetic.points=200
    - problem.observations.measurements.synthetic.noise=0.001
  points=200 noise=0.01:
    - problem.observations.measurements.synthetic.points=200
    - problem.observations.measurements.synthetic.noise=0.01
  points=200 noise=0.1:
    - problem.observations.measurements.synthetic.points=200
    - problem.observations.measurements.synthetic.noise=0.1
  points=2000 noise=0.001:
    - problem.observations.measurements.synthetic.points=2000
    - problem.observations.measurements.synthetic.noise=0.001
  points=2000 noise=0.01:
    - problem.observations.measurements.synthetic.points=2000
    - problem.observations.measurements.synthetic.noise=0.01
  points=2000 noise=0.1:
    - problem.observations.measurements.synthetic.points=2000
    - problem.observations.measurements.synthetic.noise=0.1
budget:
  representation: {width: 14, depth: 3}
  sampler: {points: 1200}
  optimizer: {gauss_newton: {total_steps: 120}}
