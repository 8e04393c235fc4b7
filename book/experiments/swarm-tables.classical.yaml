# Table 2.2 at its full size and budget, with 5 seeds. The quadric has its own grid.
function: [sphere, schwefel, step, rastrigin, penalized1, penalized2, rosenbrock, ackley, griewank]
n: [500, 1000]
rotated: false
evals_per_variable: 2e5
seed: 0:5
