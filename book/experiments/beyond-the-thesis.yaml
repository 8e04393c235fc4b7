# Chapter 12 itself, on the thesis's photographs.
dataset: [corel5k]
seed: 0:3
