PYTHON ?= python3
# The release that the tests and the results use.
TORCH ?= torch==2.13.0
DEVICE ?= cuda
BIN := .venv/bin
# pip compiles nothing, which halves the install, so Python must keep what it compiles on import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-cluster lint gpu-check

demo: .venv/installed
	$(BIN)/polar predict examples/posts.csv --model small

test: .venv/installed
	$(BIN)/pytest -q --numprocesses 2 --dist worksteal

test-cluster: .venv/installed
	$(BIN)/pip install --quiet --editable '.[ray]'
	$(BIN)/pytest -q -m cluster

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

gpu-check: .venv/installed
	$(BIN)/python scripts/gpu_check.py --device $(DEVICE)

.venv/installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile '$(TORCH)'
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@
