# Every target installs what it needs into .venv/ and node_modules/.
PYTHON ?= python3
BIN := .venv/bin
EXPORT := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate

.PHONY: setup demo serve test lint bench openapi lock

setup: .venv/installed node_modules/installed

demo: .venv/installed
	$(BIN)/baton demo $(ARGS)

serve: .venv/installed
	$(BIN)/baton serve $(ARGS)

test: lint node_modules/installed
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python -m benchmarks.store
	$(BIN)/python -m benchmarks.turns
	$(BIN)/python -m benchmarks.bill
	$(BIN)/python -m benchmarks.soak

openapi: .venv/installed
	$(BIN)/python -m lambdas.api.openapi > docs/openapi.json

# Pins everything after a change to pyproject.toml. ARGS=--upgrade moves the pins forward.
lock: $(BIN)/uv
	$(EXPORT) pyproject.toml --all-extras --group dev --group api --group worker \
		--no-emit-package baton-agents -o requirements/dev.txt $(ARGS)
	for bundle in api worker; do \
		$(EXPORT) --group $$bundle -c requirements/dev.txt -o requirements/$$bundle.txt || exit; \
	done

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Baton needs Python 3.11 or later: make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/installed: pyproject.toml requirements/dev.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements/dev.txt -e .
	touch $@

node_modules/installed: package-lock.json
	npm ci --silent
	touch $@
