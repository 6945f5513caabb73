PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.mmcil-installed

.PHONY: demo test test-all test-gpu gpu-report lint docs

demo: $(INSTALLED)
	$(BIN)/python tools/demo.py

test: $(INSTALLED)
	$(BIN)/python -m pytest -n 2 -m "not slow"

test-all: $(INSTALLED)
	$(BIN)/python -m pytest -n 2

test-gpu: $(INSTALLED)
	MMCIL_TEST_GPU=1 $(BIN)/python -m pytest tests/test_gpu.py

gpu-report: $(INSTALLED)
	$(BIN)/python benchmarks/gpu_report.py $(if $(PLAIN),--plain $(PLAIN))

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(INSTALLED)
	$(BIN)/mkdocs build --strict

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
