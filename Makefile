# Each target sets up what it needs in .venv, and needs only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

# PyTorch is left out, because its default build is several gigabytes. Its tests run when it is
# there: .venv/bin/pip install torch
EXTRAS := bfloat16,dask,hdf5,mlir,plot,dev
FOLDER := $(if $(MATRICES),--matrices "$(MATRICES)")

.PHONY: demo test fuzz bench bench-programs bench-kernels bench-breadth lint

demo: .venv/has-rarefy
	$(BIN)/python examples/demo.py $(if $(MATRIX),"$(MATRIX)")

test: .venv/has-extras
	$(BIN)/python -m pytest -n auto --dist worksteal $(ARGS)

fuzz: .venv/has-extras
	$(BIN)/python tools/fuzz.py 20000

# One after another, even under -j, since a benchmark needs the machine to itself.
.NOTPARALLEL:
bench: bench-programs bench-kernels bench-breadth

bench-programs: .venv/has-peers
	$(BIN)/python -m benchmarks.programs $(if $(DATA),--data "$(DATA)")

bench-kernels: .venv/has-peers
	$(BIN)/python -m benchmarks.suite $(FOLDER) $(ARGS)

bench-breadth: .venv/has-peers
	$(BIN)/python -m benchmarks.breadth $(FOLDER)
	$(BIN)/python -m benchmarks.many_cores

lint: .venv/has-extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-rarefy: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-peers: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[plot,bench]"
	touch $@ .venv/has-rarefy

.venv/has-extras: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]"
	touch $@ .venv/has-rarefy
