# The features that need no neural network.
features: [pixels, cpam-64, cpam, rich]
seed: 0:3
