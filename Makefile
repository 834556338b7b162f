PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: setup demo thesis test lint peers

setup: .venv/installed

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "This needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[mpich,dev]"
	$(BIN)/python -m compileall -q harness problems solvers
	touch $@

demo: setup
	$(BIN)/mpirun -n 3 $(BIN)/pce run experiments/demo.toml --out results/demo
	$(BIN)/pce report results/demo

# The five problems of the thesis over many seeds, in one report.
thesis: setup
	$(BIN)/python experiments/thesis/reproduce.py

test: setup
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The packages that the benchmarks in experiments/ run beside.
peers: setup
	$(BIN)/pip install --quiet --editable ".[peers]"
