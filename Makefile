# Each target does its own set-up, into .venv.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
# The editable install links each file, so it is made again when a folder gains or loses one.
FOLDERS := $(shell find api cli core db engine envs examples machines models -type d ! -name __pycache__)
LLAMA := $(shell grep -o 'llama-cpp-python==[0-9.]*' pyproject.toml)

.PHONY: demo test lint install environments

demo: install
	$(BIN)/evogate demo

test: .venv/dev install
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 2 --dist worksteal

lint: .venv/dev install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/linked

environments: .venv/environments

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "evogate needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/$(subst ==,-,$(LLAMA)): | $(BIN)/python
	@echo "Downloading and compiling llama.cpp (once; about 3 minutes on 2 cores; needs a C++ compiler)."
	SKBUILD_CMAKE_DEFINE="LLAVA_BUILD=OFF;CMAKE_PROJECT_llama.cpp_INCLUDE=$$PWD/llama-cpp.cmake" $(PIP) install --quiet '$(LLAMA)'
	@touch $@

.venv/linked: pyproject.toml $(FOLDERS) .venv/$(subst ==,-,$(LLAMA))
	@echo "Installing evogate, and downloading the libraries that it needs."
	$(PIP) install --quiet -e . --config-settings editable_mode=strict
	@touch $@

.venv/dev: pyproject.toml | .venv/linked
	@echo "Downloading the test tools. The tests fetch a small model (270 MB) on their first run."
	$(PIP) install --quiet -e '.[dev]' --config-settings editable_mode=strict
	@touch $@

.venv/environments: pyproject.toml | .venv/linked
	@echo "Installing every environment's library. ALFWorld's planner is compiled (about 3 minutes)."
	$(PIP) install --quiet -e '.[alfworld,browsergym,gym,jericho,miniwob,textworld,twx]' --config-settings editable_mode=strict
	@touch $@
