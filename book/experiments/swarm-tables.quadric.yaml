# Table 2.2's f7, reduced: every evaluation of it reads all the variables.
function: [quadric]
n: [100]
rotated: false
evals_per_variable: 2e5
seed: 0:5
