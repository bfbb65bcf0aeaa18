# Each target sets up what it needs in .venv, and needs only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

# PyTorch is left out, because its default build is several gigabytes. Its tests run when it is
# there: .venv/bin/pip install torch
EXTRAS := bfloat16,dask,hdf5,mlir,plot,dev

.PHONY: demo test fuzz bench lint

demo: .venv/has-rarefy
	$(BIN)/python examples/demo.py $(if $(MATRIX),"$(MATRIX)")

test: .venv/has-extras
	$(BIN)/python -m pytest -n auto --dist worksteal $(ARGS)

fuzz: .venv/has-extras
	$(BIN)/python tools/fuzz.py 20000

bench: .venv/has-plot
	$(BIN)/python -m benchmarks.suite $(if $(MATRICES),--matrices "$(MATRICES)") $(ARGS)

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

.venv/has-plot: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[plot]"
	touch $@ .venv/has-rarefy

.venv/has-extras: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]"
	touch $@ .venv/has-plot .venv/has-rarefy
