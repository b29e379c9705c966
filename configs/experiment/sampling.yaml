description: "kirsch on 256 points: a grid, a focus on the hole, and adaptive points"
shared: [problem=kirsch]
runs:
  grid: [sampler=grid]
  focused: [sampler=focused]
  adaptive: [sampler=adaptive]
budget:
  representation: {width: 16, depth: 3}
  sampler: {points: 256}
  optimizer: {gauss_newton: {total_steps: 100}}
