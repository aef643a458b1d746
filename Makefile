# Every target installs what it needs into .venv/ and node_modules/.
PYTHON ?= python3
BIN := .venv/bin
EXPORT := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
AGENT := lambdas/agent/requirements.txt
TESTS ?= agent_tests

.PHONY: setup tools agent-libraries browser demo serve web-chat test-agent
.PHONY: check quick test suite lint bench openapi lock

setup: tools agent-libraries

tools: .venv/installed node_modules/installed

# Every time: a wheel, a folder or a branch can change while the line that names it does not.
agent-libraries: .venv/local
	@! grep -qE '^[^#]*([/@]|\.whl)' $(AGENT) || $(INSTALL) --reinstall --no-deps -r $(AGENT)
	@$(INSTALL) -c requirements/local.txt -r $(AGENT)

browser: .venv/installed
	@$(BIN)/python -m tests.kit.browser

demo: .venv/local
	$(BIN)/baton demo $(ARGS)

serve: agent-libraries
	$(BIN)/baton serve $(ARGS)

web-chat: agent-libraries node_modules/installed
	npm run --silent web-chat -- $(ARGS)

# Your own tests, without the options of Baton's suite.
test-agent: agent-libraries
	$(BIN)/pytest --override-ini addopts= $(TESTS) $(ARGS)

check:
	@$(MAKE) --no-print-directory --jobs 2 lint quick

quick: tools
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m "not slow" $(ARGS)

test:
	@$(MAKE) --no-print-directory --jobs 2 lint suite

suite: tools browser
	$(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

# Goes on past a missed target, so that every row shows.
bench: tools
	@failed=0; for each in store calls turns shell cold bill scale fair_share backups routes limits client soak; do \
		$(BIN)/python -m benchmarks.$$each || failed=1; \
	done; exit $$failed

openapi: tools
	$(BIN)/python -m lambdas.api.openapi > docs/openapi.json
	$(BIN)/python client/generate_models.py
	npm run --silent generate

# Pins everything after a change to pyproject.toml. ARGS=--upgrade moves the pins forward.
lock: $(BIN)/uv
	$(EXPORT) pyproject.toml --all-extras --group dev --group api --group worker \
		--no-emit-package baton-agents -o requirements/dev.txt $(ARGS)
	$(EXPORT) pyproject.toml --extra local --group worker --no-emit-package baton-agents \
		-c requirements/dev.txt -o requirements/local.txt
	for bundle in api worker; do \
		$(EXPORT) --group $$bundle -c requirements/dev.txt -o infra/pins/$$bundle.txt || exit; \
	done

# Giving the new environment a pip of its own would take longer than everything else here.
$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Baton needs Python 3.11 or later: make PYTHON=python3.13")'
	$(PYTHON) -m venv --without-pip .venv
	$(PYTHON) -m pip --python $(BIN)/python install --quiet uv 2>/dev/null \
		|| { $(BIN)/python -m ensurepip >/dev/null && $(BIN)/python -m pip install --quiet uv; }

# Enough to run the local stack: no CDK, and none of the tools of Baton's suite.
.venv/local: pyproject.toml requirements/local.txt | $(BIN)/uv
	$(INSTALL) -r requirements/local.txt -e .
	touch $@

.venv/installed: pyproject.toml store_adapter/__init__.py requirements/dev.txt | $(BIN)/uv
	$(INSTALL) -r requirements/dev.txt -e .
	touch $@ .venv/local

node_modules/installed: package-lock.json
	npm ci --silent --no-audit --no-fund
	touch $@
