# Table 2.3 in full. It needs a cluster.
function: [sphere, schwefel, step, rastrigin, penalized1, penalized2, quadric, rosenbrock, ackley, griewank]
n: [500, 1000]
rotated: true
evals_per_variable: 2e5
seed: 0:30
