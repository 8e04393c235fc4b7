# Table 2.2 in full.
function: [sphere, schwefel, step, rastrigin, penalized1, penalized2, quadric, rosenbrock, ackley, griewank]
n: [500, 1000]
rotated: false
evals_per_variable: 2e5
seed: 0:30
