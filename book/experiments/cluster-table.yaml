# The three data sets of thesis Table 3.1.
dataset: [iris, wisconsin, spambase]
scaled: [false, true]
seed: 0:5
