# Each target installs what it needs, into environments beside this file.
PYTHON ?= python3
# Merlin 23.8 needs pandas 1.5, which has no wheels for a later Python.
MERLIN_PYTHON ?= python3.11
# Horovod needs TensorFlow 2.15, which has none either.
HOROVOD_PYTHON ?= python3.11
OLDEST_PYTHON ?= python3.10
NEWEST_PYTHON ?= python3.15
# Tests often wait for a kernel or a clock, so it takes three to fill two cores.
WORKERS ?= 3
GPU_WORKERS ?= 14

BIN := .venv/bin
CORE_TESTS := tests/unit tests/kernel tests/logs tests/lint
# The browser is not installed beside the oldest packages.
MAGIC_TESTS := tests/widgets tests/fix tests/bench tests/check tests/jobs \
	--ignore tests/widgets/test_browser.py

.PHONY: demo lab test quick lint gpu gpu-benchmarks horovod benchmarks installs oldest newest sidebar system-packages clean

demo: .venv/demo.done
	$(BIN)/python notebooks/demo.py

lab: sidebar
	$(BIN)/jupyter lab --allow-root notebooks/tour.ipynb

# The system packages come first, since pip needs the compiler wherever it finds no wheel.
test: system-packages
	$(MAKE) --no-print-directory -j2 lint .venv-merlin/done .venv/compiled.done \
		.venv-triton/done .venv-tf-keras/done
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup -rs --durations 10

quick: .venv/test.done
	$(BIN)/ruff check .
	$(BIN)/pytest -n $(WORKERS) -m "not slow and not gpu"

lint: sidebar
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

# For these two, the card must be otherwise idle. PYTHON needs gpudoc's dependencies,
# requirements/core.txt, and GPU builds of torch, CuPy and JAX.
gpu:
	status=0; \
	OMP_NUM_THREADS=2 MKL_NUM_THREADS=2 OPENBLAS_NUM_THREADS=2 \
		$(PYTHON) -m pytest -n $(GPU_WORKERS) --dist loadgroup tests/gpu -m "not alone" || status=1; \
	$(PYTHON) -m pytest tests/gpu -m alone && exit $$status

gpu-benchmarks:
	status=0; for name in watch memory slow "slow --gains" nan overhead dashboard bench_accuracy; do \
		$(PYTHON) -m benchmarks.$$name || status=1; \
	done; exit $$status

# Horovod takes minutes to compile, so `make test` skips its tests until this has run.
horovod: .venv/test.done .venv-horovod/done
	$(BIN)/pytest tests/jobs/test_horovod.py

benchmarks: .venv/compiled.done
	status=0; for name in overhead explain lint report poll; do \
		$(BIN)/python -m benchmarks.$$name || status=1; \
	done; exit $$status

# It installs the last commit, so commit first.
installs: system-packages .venv/compiled.done
	$(BIN)/pytest tests/installs/as_a_user.py

# The dry run fails if installing gpudoc has moved one of Colab's packages.
oldest:
	$(OLDEST_PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/pip install --quiet -r requirements/core.txt -r requirements/oldest.txt
	.venv-oldest/bin/pip install --quiet -e .
	.venv-oldest/bin/pip install --quiet --dry-run --no-index -r requirements/oldest.txt
	.venv-oldest/bin/pytest -n $(WORKERS) $(CORE_TESTS)
	.venv-oldest/bin/pytest -n $(WORKERS) -m "not slow" $(MAGIC_TESTS)

newest:
	$(NEWEST_PYTHON) -m venv .venv-newest
	.venv-newest/bin/pip install --quiet -e . -r requirements/core.txt
	.venv-newest/bin/pytest -n $(WORKERS) -m "not slow" $(CORE_TESTS)

system-packages:
	scripts/install-system-packages

clean:
	rm -rf .venv .venv-* node_modules labextension/lib labextension/dist

.venv/package.done: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/demo.done: .venv/package.done requirements/demo.txt
	$(BIN)/pip install --quiet -r requirements/demo.txt
	touch $@

# Compiling every module takes minutes, and most are never imported.
.venv/test.done: .venv/package.done $(wildcard requirements/*.txt)
	$(BIN)/pip install --quiet --no-compile -r requirements/test.txt
	touch $@

# Otherwise the first test of each framework would spend its time limit on compiling it.
.venv/compiled.done: .venv/test.done
	PYTHONDONTWRITEBYTECODE= TF_CPP_MIN_LOG_LEVEL=3 $(BIN)/python -c \
		"import jax, jupyterlab.labapp, lightning, numba.cuda, peft, tensorflow, transformers.trainer"
	touch $@

# This builds only if the sidebar's sources have changed.
sidebar: system-packages .venv/test.done
	$(BIN)/python hatch_build.py --link

# Later pips refuse merlin-dataloader's metadata. Without Python 3.11, its tests skip and say so.
.venv-merlin/done: $(wildcard requirements/merlin*.txt)
	if $(MERLIN_PYTHON) -c pass; then \
		$(MERLIN_PYTHON) -m venv .venv-merlin && \
		.venv-merlin/bin/pip install --quiet 'pip<24.1' && \
		.venv-merlin/bin/pip install --quiet -r requirements/merlin.txt && \
		.venv-merlin/bin/pip install --quiet --no-deps -r requirements/merlin-packages.txt && \
		touch $@; \
	fi

.venv-horovod/done: requirements/horovod.txt
	scripts/install-system-packages --mpi-headers
	WORKERS=$(WORKERS) scripts/build-horovod $(HOROVOD_PYTHON) .venv-horovod
	touch $@

# Kept apart, since importing it after TensorFlow kills the process, which one test relies on.
.venv-triton/done: | .venv/test.done
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv-triton triton==3.7.1
	touch $@

# Kept apart, since the other tests are of a TensorFlow that has Keras 3 alone.
.venv-tf-keras/done: | .venv/test.done
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv-tf-keras 'tf-keras==2.21.*'
	touch $@
