description: "crack_tip: a smooth network beside one that is given the square root and finds its factor"
shared: [problem=crack_tip]
runs:
  plain: [representation=plain]
  enriched: [representation=enriched]
budget:
  representation: {width: 14, depth: 3}
  sampler: {points: 800}
  optimizer: {gauss_newton: {total_steps: 60}}
