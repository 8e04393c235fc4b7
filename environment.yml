# From the top directory of a checkout:
#     conda env create -f environment.yml && conda activate thesis-ml
name: thesis-ml
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - pip
  # conda-forge has no numba for Python 3.15, and pip must choose the NumPy that numba accepts.
  - pip:
      - -c constraints.txt
      - -e .[book]
