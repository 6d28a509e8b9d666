# Each target sets up what it needs in .venv. Override these to try other versions.
PYTHON ?= python3
TORCH ?= torch==2.13.0
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test docs benchmarks weights

demo: $(VENV)/.run
	$(BIN)/python examples/plant_report.py

test: $(VENV)/.dev docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q

# Building the manual also runs the examples.
docs: $(VENV)/.dev
	rm -rf docs/_build docs/gallery docs/generated
	$(BIN)/sphinx-build -q -W -b html docs docs/_build

SUITES ?= A B C D E H K
benchmarks: $(VENV)/.benchmarks
	$(BIN)/python -m benchmarks $(SUITES)

# Retrains the network that ships in the package. It takes about half an hour on two cores.
weights: $(VENV)/.run
	$(BIN)/python -m tools.pretrain

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q "$(TORCH)" -e .
	touch $@

$(VENV)/.dev $(VENV)/.benchmarks: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q "$(TORCH)" -e ".[$*]"
	touch $@
