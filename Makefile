# A thin front for CMake. BUILD, WERROR and SANITIZE choose the build; JOBS its parallelism.
BUILD ?= build
WERROR ?= OFF
SANITIZE ?=
JOBS ?= $(shell nproc)
PYTHON ?= /usr/bin/python3
export DEBUGINFOD_URLS :=
export BACKTRAIL := $(abspath $(BUILD))/backtrail

.PHONY: all configure demo test test-all lint format bench bench-pgo clean

all: configure
	cmake --build $(BUILD) -j $(JOBS)

configure:
	@tools/install-packages build
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING \
	  -DBACKTRAIL_WERROR=$(WERROR) -DBACKTRAIL_SANITIZE=$(SANITIZE)

demo:
	@tools/install-packages build demo
	@$(MAKE) --no-print-directory all
	@examples/demo.sh $(BUILD)

test:
	@tools/install-packages build test
	@$(MAKE) --no-print-directory configure
	cmake --build $(BUILD) -j $(JOBS) --target all unit_tests
	$(BUILD)/unit_tests --gtest_brief=1
	$(PYTHON) -m pytest -q -n $(JOBS)

# Adds the large outside programs whose tests `make test` skips.
test-all:
	@tools/install-packages build test test-all
	@tools/newest-perf >/dev/null
	@tools/duckdb >/dev/null
	@BACKTRAIL_TEST_ALL=1 $(MAKE) --no-print-directory test

lint:
	@tools/install-packages build test lint
	@$(MAKE) --no-print-directory configure
	tools/lint $(BUILD)

format:
	git ls-files -co --exclude-standard 'src/*.cpp' 'src/*.h' 'tests/unit/*' | xargs clang-format-14 -i
	tools/scripts-lint/run --format

bench: all
	@tools/install-packages bench
	$(PYTHON) bench/run.py $(BUILD) $(ONLY)

bench-pgo: all
	@tools/install-packages bench-pgo
	$(PYTHON) bench/pgo/speedup.py $(BUILD)

clean:
	rm -rf $(BUILD)
