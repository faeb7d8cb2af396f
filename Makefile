# Each target sets up what it needs: the virtual environment, then the build.
PYTHON ?= python3
VENV ?= .venv
ROUTES ?= wheel
BIN := $(VENV)/bin
INSTALL := PYTHONWARNINGS=ignore $(BIN)/python -m pip install -q
WITH_BIN := PATH="$(abspath $(BIN)):$$PATH"
NATIVE := $(wildcard csrc/*.h csrc/*/* fastmlp/_native/*.pyx fastmlp/_native/*.pxd)

.PHONY: demo test lint packages sanitize fuzz emulate bench build clean

demo: build
	$(BIN)/fastmlp demo

test: build
	$(BIN)/python -m pytest -q

lint: build $(VENV)/.checks
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(WITH_BIN) cython-lint fastmlp/_native/*.pyx fastmlp/_native/*.pxd
	$(BIN)/lint-imports

packages:
	tools/check_packages.sh $(PYTHON) $(ROUTES)

sanitize: build $(VENV)/.checks
	$(WITH_BIN) tools/sanitize.sh test $(ARGS)

fuzz: build $(VENV)/.checks
	$(INSTALL) --group fuzz
	for target in tokenizer vectors labelled spans model gensim fasttext; do \
		$(WITH_BIN) tools/sanitize.sh fuzz $$target -max_total_time=600 $(ARGS) || exit; done

emulate: $(VENV)/.checks
	$(WITH_BIN) tools/emulate.sh

bench: build $(VENV)/.bench
	$(BIN)/python -m pytest -q benchmarks
	$(BIN)/python -m benchmarks.compare $(ARGS)

build: $(VENV)/.built

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q "pip>=25.1"
	touch $@

$(VENV)/.built: $(VENV)/.created pyproject.toml setup.py $(NATIVE)
	$(INSTALL) -e ".[test]"
	touch $@

$(VENV)/.checks: $(VENV)/.created pyproject.toml
	$(INSTALL) --group checks
	touch $@

$(VENV)/.bench: $(VENV)/.created pyproject.toml
	$(INSTALL) -e ".[bench]"
	touch $@

clean:
	rm -rf $(VENV) build dist *.egg-info fastmlp/_native/*.so
