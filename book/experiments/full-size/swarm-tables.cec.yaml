# Table 2.4 in full. It needs a cluster.
function: [cec01, cec02, cec06, cec07, cec08, cec09, cec13, cec15, cec18, cec21]
n: [500, 1000]
rotated: false
evals_per_variable: 2e5
seed: 0:30
