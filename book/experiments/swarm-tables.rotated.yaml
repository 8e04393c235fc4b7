# Table 2.3, reduced to 50 variables and a fifth of the budget per variable.
function: [sphere, schwefel, step, rastrigin, penalized1, penalized2, quadric, rosenbrock, ackley, griewank]
n: [50]
rotated: true
evals_per_variable: 4e4
seed: 0:5
