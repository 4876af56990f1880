PYTHON ?= python3
# For MediaPipe and the KServe client, which have no build for ours. The variable overrides .python-version in pyenv.
REFERENCE_PYTHON ?= PYENV_VERSION=3.12 python3.12
BIN := .venv/bin
INSTALL := $(BIN)/pip install --constraint constraints.txt
REFERENCE := .venv-mediapipe
CLIENTS := .venv-clients
# Two files at a time. With a thread for each core, two torch processes would slow each other fivefold.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile
# Ray has no build for Python 3.15.
WHERE_RAY_RUNS := python_version < "3.15"

.PHONY: serve test test-long lint bench bench-operations bench-ablation check-gpu openapi settings-page constraints

serve: .venv/.installed
	$(BIN)/signserve serve $(ARGS)

test: .venv/.dev-installed
	$(PYTEST) $(ARGS)

test-long: .venv/.dev-installed $(REFERENCE)/.installed $(CLIENTS)/.installed
	$(INSTALL) --quiet 'ray[serve]; $(WHERE_RAY_RUNS)'
	$(PYTEST) -m long --timeout 1800 $(ARGS)

lint: .venv/.dev-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev-installed $(REFERENCE)/.installed
	$(BIN)/python -m benchmarks.speed $(ARGS)

bench-operations: .venv/.dev-installed
	$(BIN)/python -m benchmarks.operations $(ARGS)

bench-ablation: .venv/.dev-installed
	$(BIN)/python -m benchmarks.ablation $(ARGS)

check-gpu: .venv/.dev-installed
	$(BIN)/python -m benchmarks.check_gpu $(ARGS)

openapi: .venv/.installed
	$(BIN)/python scripts/write_openapi.py

settings-page: .venv/.installed
	$(BIN)/python scripts/write_settings_page.py

# Records the versions in .venv as the tested ones.
constraints:
	$(BIN)/pip list --format=freeze --exclude signserve --exclude pip --exclude setuptools \
		| sed '/^ray==/s/$$/; $(WHERE_RAY_RUNS)/' > constraints.txt

# Emptied first, since an environment cannot change its Python.
.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/.installed: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) --editable '.[train]'
	touch $@

.venv/.dev-installed: .venv/.installed
	$(INSTALL) --editable '.[dev]'
	touch $@

# The peers get signserve's source and its versions of every library, but for those that MediaPipe holds back.
# MediaPipe comes without its dependencies, since it needs neither JAX nor the desktop OpenCV.
$(REFERENCE)/.installed: benchmarks/requirements.txt constraints.txt
	$(REFERENCE_PYTHON) -m venv --clear $(REFERENCE)
	grep -vE '^(numpy|opencv-python-headless|protobuf)==' constraints.txt > $(REFERENCE)/constraints.txt
	$(REFERENCE)/bin/pip install --constraint $(REFERENCE)/constraints.txt --requirement benchmarks/requirements.txt
	$(REFERENCE)/bin/pip install --no-deps mediapipe==0.10.21
	echo '$(CURDIR)/service' > $(REFERENCE)/lib/python3.12/site-packages/signserve.pth
	touch $@

$(CLIENTS)/.installed: tests/clients-requirements.txt
	$(REFERENCE_PYTHON) -m venv --clear $(CLIENTS)
	$(CLIENTS)/bin/pip install --requirement tests/clients-requirements.txt
	touch $@
