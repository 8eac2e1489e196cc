PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: run test lint lab export outputs docs benchmark

run: $(VENV)/.library  ## Screen the simulated riboflavin study, and refit
	$(BIN)/python -m lmmkit

test: lint  ## Every check: ruff, mypy, the tests, and each notebook in a real kernel
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: $(VENV)/.dev  ## Open the book
	$(BIN)/jupyter lab nbs/index.ipynb

export: $(VENV)/.dev  ## Format the notebooks, and write lmmkit/ from them
	$(BIN)/ruff format -q .
	$(BIN)/nbdev-clean
	$(BIN)/nbdev-export

outputs: $(VENV)/.dev  ## Run the notebooks in NB, or all of them, and store their outputs
	$(BIN)/python scripts/store_outputs.py $(NB)
	$(BIN)/nbdev-clean

# Left to itself, nbdev would try to install a missing Quarto with sudo.
docs: $(VENV)/.dev  ## Build the site in _docs/
	@command -v quarto >/dev/null || { echo "The site needs Quarto on the path: https://quarto.org"; exit 1; }
	$(BIN)/nbdev-docs

benchmark: $(VENV)/.dev  ## Time lmmkit beside its peers, and rewrite the Performance page
	$(BIN)/python benchmarks/run.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.library: settings.ini pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.dev: settings.ini pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@
