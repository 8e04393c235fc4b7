"""``python -m thesis_ml`` is the ``thesis-ml`` command."""

import sys

from thesis_ml.handbook.cli import main

if __name__ == "__main__":
    sys.exit(main())
