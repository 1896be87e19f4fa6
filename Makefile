PYTHON ?= python3
CORES ?= all
DEVICE ?= cuda
BIN := .venv/bin
READY := .venv/.ready
READY_TO_RUN := .venv/.ready-to-run

.PHONY: install run test test-all lint golden check-gpu

install: $(READY)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "treelens needs Python 3.11 or later: set PYTHON")'
	$(PYTHON) -m venv .venv

$(READY_TO_RUN): pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable .
	touch $@

$(READY): pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $(READY_TO_RUN) $@

run: $(READY_TO_RUN)
	$(BIN)/treelens run --cores $(CORES)

test: $(READY)
	$(BIN)/pytest --numprocesses 2 -m 'not slow'

test-all: $(READY)
	$(BIN)/pytest --numprocesses 2

golden: $(READY)
	$(BIN)/python tests/golden.py

check-gpu: $(READY_TO_RUN)
	$(BIN)/treelens check-gpu --device $(DEVICE)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
