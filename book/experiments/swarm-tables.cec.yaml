# Table 2.4, reduced to 50 variables and CEC2005's own budget.
function: [cec01, cec02, cec06, cec07, cec08, cec09, cec13, cec15, cec18, cec21]
n: [50]
rotated: false
evals_per_variable: 1e4
seed: 0:5
