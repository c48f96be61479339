PYTHON ?= python3
TEXT ?= enwik8
OTHER ?= pydocs
DEVICE ?= cuda
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test bench gpu-check

demo: .venv/.demo
	$(BIN)/entrolab experiment=quickstart

test: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist loadfile

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/.test: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev,datasets,gguf,peft,kenlm,joblib,submitit,ray,optuna]'
	@touch $@ .venv/.demo

# The peers get an environment of their own, so that they do not slow the product's start.
bench: .venv-bench/.installed
	programs=$$(.ci/build-kenlm) && PATH="$$programs:$$PATH" \
		.venv-bench/bin/python benchmarks/run.py --text "$(TEXT)" --other "$(OTHER)" $(CASES)

# Once that environment is installed, this needs no network.
gpu-check: .venv-bench/.installed
	HF_HUB_OFFLINE=1 ENTROLAB_TEST_DEVICE=$(DEVICE) .venv-bench/bin/pytest tests/test_gpu.py
	.venv-bench/bin/python benchmarks/gpu.py --device $(DEVICE)

.venv-bench/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	.venv-bench/bin/pip install --quiet --no-deps lmppl==0.3.2  # Its pin on protobuf is too old.
	@touch $@
