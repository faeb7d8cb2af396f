# Each target sets up what it needs: the virtual environment, then the build.
PYTHON ?= python3
VENV ?= .venv
ROUTES ?= wheel
BIN := $(VENV)/bin
ENGINES := $(VENV)/engines
INSTALL := PYTHONWARNINGS=ignore $(BIN)/python -m pip install -q --disable-pip-version-check
WITH_BIN := PATH="$(abspath $(BIN)):$$PATH"
NATIVE := $(wildcard csrc/*.h csrc/*/*.* csrc/*/*/* fastmlp/_native/*.pyx fastmlp/_native/*.pxd)
COMPILING := @echo "Compiling fastmlp on every core, and installing what it needs. This takes a minute or two."

.PHONY: demo test lint docs packages wheel windows peers engines bench-shards sanitize fuzz emulate bench bench-all build clean

demo: $(VENV)/.compiled
	$(BIN)/fastmlp demo

test: build
	$(BIN)/python -m pytest -q

lint: build $(VENV)/.checks
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(WITH_BIN) cython-lint fastmlp/_native/*.pyx fastmlp/_native/*.pxd
	$(BIN)/lint-imports

docs: build $(VENV)/.checks
	$(BIN)/sphinx-build -q -W --keep-going -c docs . build/site
	@echo "The site is at build/site/docs/index.html"

wheel: $(VENV)/.checks
	$(WITH_BIN) tools/build_wheel.sh

windows: $(VENV)/.checks
	$(WITH_BIN) tools/windows.sh $(ARGS)

peers: build
	$(INSTALL) testfixtures
	$(BIN)/python tools/peer_tests.py $(ARGS)

engines: $(ENGINES)/.engines
	$(ENGINES)/bin/python -m pytest -q tools/engine_tests.py tools/library_tests.py $(ARGS)

bench-shards: $(ENGINES)/.engines
	$(ENGINES)/bin/python -m benchmarks.shards $(ARGS)

packages:
	tools/check_packages.sh $(PYTHON) $(ROUTES)

sanitize: build $(VENV)/.checks
	$(WITH_BIN) tools/sanitize.sh test $(ARGS)

fuzz: build $(VENV)/.checks
	$(INSTALL) --group fuzz
	for target in tokenizer vectors labelled spans json_lines model gensim fasttext; do \
		$(WITH_BIN) tools/sanitize.sh fuzz $$target -max_total_time=600 $(ARGS) || exit; done

emulate: $(VENV)/.checks
	$(WITH_BIN) tools/emulate.sh

bench: $(VENV)/.compiled $(VENV)/.peers
	@$(BIN)/python -m benchmarks.quick $(ARGS)

bench-all: build $(VENV)/.bench
	$(BIN)/python -m pytest -q benchmarks
	$(BIN)/python -m benchmarks.compare $(ARGS)

build: $(VENV)/.built

# Older versions of pip warn when they build a package that has only a setup.py, as seqeval does.
$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) "pip>=25.3"
	touch $@

# The demo does not wait for the tests' many packages.
$(VENV)/.compiled: $(VENV)/.created pyproject.toml setup.py $(NATIVE)
	$(COMPILING)
	$(INSTALL) -e .
	touch $@

$(VENV)/.built: $(VENV)/.created pyproject.toml setup.py $(NATIVE)
	$(COMPILING)
	$(INSTALL) -e ".[test]"
	touch $@ $(VENV)/.compiled

$(VENV)/.checks: $(VENV)/.created pyproject.toml
	$(INSTALL) --group checks
	touch $@

# A peer that has no wheel for this Python is left out, and the report says so.
$(VENV)/.peers: $(VENV)/.created
	$(INSTALL) --only-binary :all: gensim || true
	$(INSTALL) --only-binary :all: fasttext-numpy2 || $(INSTALL) --only-binary :all: fasttext-community || true
	touch $@

# Ray, Spark and datatrove limit the versions of many packages, so they get an environment of their own.
$(ENGINES)/.engines: pyproject.toml setup.py $(NATIVE)
	$(MAKE) VENV=$(ENGINES) $(ENGINES)/.compiled
	$(ENGINES)/bin/python -m pip install -q --disable-pip-version-check --group engines
	$(ENGINES)/bin/python -m pip install -q --disable-pip-version-check --no-deps node2vec karateclub
	touch $@

$(VENV)/.bench: $(VENV)/.created pyproject.toml
	$(INSTALL) -e ".[bench]"
	touch $@

clean:
	rm -rf $(VENV) build dist *.egg-info fastmlp/_native/*.so
