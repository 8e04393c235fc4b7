# Each target sets up .venv by itself. Choose the interpreter with: make test PYTHON=/path/to/python
PYTHON ?= $(shell command -v python3.15 || echo python3)
BIN := .venv/bin
READY := .venv/.installed
CHECK_VERSION := import sys; sys.exit(sys.version_info < (3, 15))
PEER_PYTHON ?= python3.14
PEER_READY := .venv-peers/.installed
BENCHMARKS ?= svdd outliers cluster growth optimize auto annotate tables public_functions handbook

# Notebooks ask for the kernel "python3", which must be this environment's.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: book lab test notebooks benchmarks peers

book: $(READY)
	$(BIN)/thesis-ml book

lab: $(READY)
	$(BIN)/thesis-ml lab

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n auto --dist loadfile --nbval --nbval-current-env tests thesis_ml notebooks

notebooks: $(READY)
	$(BIN)/thesis-ml refresh

# A missed target does not stop the remaining scripts. Select scripts with: BENCHMARKS="svdd auto"
benchmarks: peers
	@failed=; for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py || failed="$$failed $$name.py"; done; \
	test -z "$$failed" || { echo "A target was missed or a section failed in:$$failed"; exit 1; }

peers: $(PEER_READY) $(READY)
	$(BIN)/python -m pip install --quiet -c constraints.txt -c benchmarks/constraints.txt -e ".[peers]"

# pygmo and genieclust have no wheel for Python 3.15.
$(PEER_READY): benchmarks/requirements-py314.txt benchmarks/constraints.txt constraints.txt
	@$(PEER_PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] != (3, 14))' 2>/dev/null || \
	{ echo "pygmo and genieclust require Python 3.14, and '$(PEER_PYTHON)' is missing or another version: install it, or set PEER_PYTHON="; exit 1; }
	$(PEER_PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet -c constraints.txt -c benchmarks/constraints.txt -r $<
	@touch $@

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c '$(CHECK_VERSION)' || { echo "Python 3.15 or later is required: set PYTHON="; exit 1; }
	@# An environment made by an older Python cannot be upgraded in place.
	@$(BIN)/python -c '$(CHECK_VERSION)' 2>/dev/null || $(PYTHON) -m venv --clear .venv
	@echo "Installing into .venv; this takes a minute or two."
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	@touch $@
