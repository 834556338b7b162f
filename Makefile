# A version, or the path of an interpreter. uv finds that version on the machine, or downloads it.
PYTHON ?= $(shell cat .python-version)
BIN := .venv/bin
LOCK := constraints.txt
export PATH := $(CURDIR)/$(BIN):$(PATH)

OWN_UV := .uv/bin/uv
UV := $(or $(shell command -v uv),$(OWN_UV))
INSTALL := $(UV) pip install --quiet --python $(BIN)/python --constraints $(LOCK) --compile-bytecode

.PHONY: setup demo thesis test test-all reader lint peers lock

setup: .venv/installed

# From another folder, because pyenv refuses to start python3 beside a .python-version that it lacks.
$(OWN_UV):
	cd / && python3 -m venv --clear "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet uv

.venv/installed: pyproject.toml $(LOCK) .python-version | $(UV)
	$(UV) venv --quiet --clear --seed --python "$(PYTHON)" .venv
	$(INSTALL) --editable ".[mpich,dev]"
	$(BIN)/python -m compileall -q harness problems solvers
	touch $@

demo: setup
	$(BIN)/mpirun -n 3 $(BIN)/pce run experiments/demo.toml --out results/demo
	$(BIN)/pce report results/demo

# The five problems of the thesis over many seeds, in one report.
thesis: setup
	$(BIN)/python experiments/thesis/reproduce.py

test: setup
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m "not slow"

test-all: setup
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

reader: setup | $(UV)
	$(UV) pip install --quiet --python $(BIN)/python --constraints $(LOCK) vtk

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The packages that the benchmarks in experiments/ run beside.
peers: setup | $(UV)
	$(INSTALL) --editable ".[peers]"

# Moves every library to its latest release.
lock: | $(UV)
	$(UV) pip compile --quiet --upgrade --all-extras --no-annotate --custom-compile-command "make lock" \
		--python "$(PYTHON)" --output-file $(LOCK) pyproject.toml
