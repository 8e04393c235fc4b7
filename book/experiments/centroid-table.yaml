# The RCE paper's data sets, each with 50 runs. Its fifth, Pima, has been withdrawn.
dataset: [iris, glass, wine, wisconsin]
