# 100 data sets of 50 to 1,000 rows, as in thesis section 3.6.1.
n_rows: 50:1001:50
seed: 0:5
