BIN := .venv/bin
INSTALLED := .venv/.installed-$(shell cat .python-version)
INSTALLER := $(BIN)/pip install --disable-pip-version-check

.PHONY: demo test lint schemas install venv

demo: $(INSTALLED)
	$(BIN)/tailsmith demo

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder --durations 20

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

schemas: $(INSTALLED)
	$(BIN)/python -m tailsmith.pipeline.json_schemas data_contracts/schemas

install: $(INSTALLED)

venv:
	PYTHON='$(PYTHON)' sh scripts/create-venv.sh

$(INSTALLED): pyproject.toml constraints.txt
	$(MAKE) --no-print-directory venv
	$(INSTALLER) --constraint constraints.txt --editable '.[dev]'
	touch $@
