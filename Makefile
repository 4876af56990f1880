PYTHON ?= python3
BIN := .venv/bin
REFERENCE := .venv-mediapipe
CLIENTS := .venv-clients
# Two files at a time. With a thread for each core, two torch processes would slow each other fivefold.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: serve test test-long lint bench bench-operations openapi constraints

serve: .venv/.installed
	$(BIN)/signserve serve $(ARGS)

test: .venv/.installed $(REFERENCE)/.installed
	$(PYTEST) $(ARGS)

test-long: .venv/.installed $(REFERENCE)/.installed $(CLIENTS)/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[ray]'
	$(PYTEST) -m long $(ARGS)

lint: .venv/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed $(REFERENCE)/.installed
	$(REFERENCE)/bin/pip install --quiet --no-deps --requirement benchmarks/requirements.txt
	$(BIN)/python -m benchmarks.speed $(ARGS)

bench-operations: .venv/.installed
	$(BIN)/python -m benchmarks.operations $(ARGS)

openapi: .venv/.installed
	$(BIN)/python -m signserve.api.openapi > openapi/openapi.json

# Records the versions in .venv as the tested ones.
constraints:
	$(BIN)/pip list --format=freeze --exclude signserve --exclude pip --exclude setuptools > constraints.txt

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

# MediaPipe holds NumPy and OpenCV back, so it gets an environment of its own that borrows the rest
# from .venv. It has no wheel for Python 3.13 or later; there the tests that need it are skipped.
$(REFERENCE)/.installed: .venv/.installed tests/mediapipe-requirements.txt
	$(PYTHON) -m venv --clear $(REFERENCE)
	if $(PYTHON) -c 'import sys; sys.exit(sys.version_info >= (3, 13))'; then \
		$(REFERENCE)/bin/pip install --no-deps --requirement tests/mediapipe-requirements.txt; fi
	$(BIN)/python -c 'import site; print(f"import site; site.addsitedir({site.getsitepackages()[0]!r})")' \
		> "$$($(REFERENCE)/bin/python -c 'import site; print(site.getsitepackages()[0])')/borrowed.pth"
	touch $@

$(CLIENTS)/.installed: tests/clients-requirements.txt
	$(PYTHON) -m venv --clear $(CLIENTS)
	$(CLIENTS)/bin/pip install --requirement tests/clients-requirements.txt
	touch $@
