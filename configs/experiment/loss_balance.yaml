description: "helmholtz: fixed weights on the boundary and the interior, each loss.balance, and an ansatz"
shared: [problem=helmholtz]
runs:
  lambda=0.2: [loss.balance=none, loss.weights.boundary=0.2, loss.weights.interior=1.8]
  lambda=1: [loss.balance=none, loss.weights.boundary=1, loss.weights.interior=1]
  lambda=1.8: [loss.balance=none, loss.weights.boundary=1.8, loss.weights.interior=0.2]
  lambda=1.99: [loss.balance=none, loss.weights.boundary=1.99, loss.weights.interior=0.01]
  scaled: [loss.balance=scaled]
  gradient_norm: [loss.balance=gradient_norm]
  ntk: [loss.balance=ntk]
  ansatz: [loss.balance=none, problem.ansatz.u=(1 - x^2)*(1 - y^2)*net]
budget:
  representation: {name: plain, width: 32, depth: 3}
  sampler: {name: uniform, points: 512}
  optimizer: {name: adam, adam: {total_steps: 2000, lr: 3.0e-3}}
