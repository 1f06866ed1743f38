# Needs only Python 3.11 or later. Each target makes the environment that it runs in.
PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
JS_TOOLS := tools/dashboard
IN_PARALLEL := -n auto --maxprocesses 4 --dist worksteal
# Three workers keep two cores busy, since tests that cut a connection sleep between retries.
SERVICE_OPTIONS := -n 3 --dist loadgroup --durations 10

# Many short processes are started, and each would otherwise compile Weaver again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo demo-fabric test test-services test-fabric test-windows test-windows-brief soak soak-trials soak-services soak-fabric record-spark lint lint-js lint-workflow bench bench-peers bench-unit bench-cluster bench-dashboard bench-fabric bench-serve bench-store lock clean

demo: $(VENV)/demo
	@"$(BIN)/python" examples/flights/demo.py

# The same demo, on the stand-in for Fabric.
demo-fabric: $(VENV)/dev
	@PYTHONPATH=tests "$(BIN)/python" -m stand_in.demo

test: $(VENV)/dev
	"$(BIN)/python" -m pytest $(IN_PARALLEL)

# Also needs a JDK, Maven, Node.js, PostgreSQL, FreeTDS and Chromium: see tests/services/__main__.py.
test-services: $(VENV)/dev $(VENV)/browser
	PYTHONPATH=tests "$(BIN)/python" -m services test $(SERVICE_OPTIONS) -m "services and not matrix"

# On Linux. Also needs Wine, MinGW's compiler and micromamba: see tests/wine/__main__.py.
test-windows: $(VENV)/dev
	PYTHONPATH=tests "$(BIN)/python" -m wine test $(IN_PARALLEL) -rsfE

test-windows-brief: $(VENV)/dev
	PYTHONPATH=tests "$(BIN)/python" -m wine brief $(IN_PARALLEL)

# Every scenario that is marked `everywhere`, on the stand-in for Fabric.
test-fabric: $(VENV)/dev
	"$(BIN)/python" -m pytest $(IN_PARALLEL) --fabric -rsfE

soak: soak-trials soak-services soak-fabric test-windows

soak-fabric: test-fabric
	SOAK=1 "$(BIN)/python" -m pytest $(IN_PARALLEL) tests/fabric

soak-services: $(VENV)/dev $(VENV)/browser
	PYTHONPATH=tests "$(BIN)/python" -m services soak $(SERVICE_OPTIONS) -m services

soak-trials: $(VENV)/dev
	SOAK=1 "$(BIN)/python" -m pytest $(IN_PARALLEL) --durations 8 --ignore tests/fabric

# Needs a JDK. Asks Apache Spark for the answers that tests/differential lacks, and compares them all.
record-spark: $(VENV)/dev
	SOAK=1 PYTHONPATH=tests "$(BIN)/python" -m differential --stop

lint: $(VENV)/dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/mypy" --platform win32 --cache-dir .mypy_cache/win32
	"$(BIN)/lint-imports"

# Needs Node.js and npm. BIOME=--write also formats the files, and mends what Biome can.
lint-js: $(JS_TOOLS)/node_modules/.package-lock.json
	cd $(JS_TOOLS) && node_modules/.bin/biome check $(BIOME) --error-on-warnings --config-path . types ../../src/weaver/dashboard/static/js
	cd $(JS_TOOLS) && node_modules/.bin/tsc

# Needs micromamba.
lint-workflow: $(VENV)-actionlint/bin/actionlint
	$<

bench: $(VENV)/demo
	"$(BIN)/python" benchmarks/run.py

bench-peers: $(VENV)/demo
	"$(BIN)/python" benchmarks/run.py peers tpch

bench-unit: $(VENV)/demo
	"$(BIN)/python" benchmarks/run.py unit_tests

bench-cluster: $(VENV)/dev
	BENCH_RUNS=1 PYTHONPATH=tests "$(BIN)/python" benchmarks/run.py cluster

bench-fabric: $(VENV)/dev
	BENCH_RUNS=1 PYTHONPATH=tests "$(BIN)/python" benchmarks/run.py fabric

# Needs PostgreSQL.
bench-store: $(VENV)/dev
	PYTHONPATH=tests "$(BIN)/python" benchmarks/run.py object_store

# Needs PostgreSQL.
bench-serve: $(VENV)/dev
	PYTHONPATH=tests "$(BIN)/python" benchmarks/run.py serve

bench-dashboard: $(VENV)/browser
	PYTHONPATH=tests "$(BIN)/python" benchmarks/run.py dashboard

$(VENV)/demo $(VENV)/dev $(VENV)/browser: $(VENV)/%: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Weaver needs Python 3.11 or later: make PYTHON=python3.12")'
	test -x "$(BIN)/pip" || $(PYTHON) -m venv $(VENV)
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --constraint requirements.lock --editable ".[demo,fabric,postgres,s3,$*]"
	@touch $@

$(JS_TOOLS)/node_modules/.package-lock.json: $(JS_TOOLS)/package.json $(JS_TOOLS)/package-lock.json
	cd $(JS_TOOLS) && npm ci --loglevel=error

$(VENV)-actionlint/bin/actionlint:
	micromamba create --yes --quiet --channel conda-forge --prefix "$(CURDIR)/$(VENV)-actionlint" actionlint

# Pin the newest versions that pyproject.toml allows.
lock:
	$(PYTHON) -m venv --clear $(VENV)-lock
	$(VENV)-lock/bin/python -m pip install --quiet --disable-pip-version-check --editable ".[demo,fabric,postgres,s3,dev,browser]"
	$(VENV)-lock/bin/python -m pip freeze --exclude-editable > requirements.lock
	rm -rf $(VENV)-lock

clean:
	rm -rf $(VENV) $(VENV)-peers $(VENV)-actionlint $(JS_TOOLS)/node_modules build examples/*/.weaver
