# A thin front for CMake. BUILD, WERROR and SANITIZE choose the build; JOBS its parallelism,
# and TESTS the files of `make test`.
BUILD ?= build
WERROR ?= OFF
SANITIZE ?=
CMAKE_FLAGS ?=
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
export DEBUGINFOD_URLS :=
export BACKTRAIL := $(abspath $(BUILD))/backtrail

.PHONY: all configure demo test test-all test-sanitized test-threads test-aarch64 fuzz lint format \
  test-firefox bench bench-pgo install deb static test-static test-static-debian clean

all: configure
	cmake --build $(BUILD) -j $(JOBS)

configure:
	@tools/install-packages build
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING \
	  -DBACKTRAIL_WERROR=$(WERROR) -DBACKTRAIL_SANITIZE=$(SANITIZE) $(CMAKE_FLAGS)

demo:
	@tools/install-packages build demo
	@$(MAKE) --no-print-directory all
	@examples/demo.sh $(BUILD)

test:
	@tools/install-packages build test
	@$(MAKE) --no-print-directory configure
	cmake --build $(BUILD) -j $(JOBS) --target all unit_tests
	$(BUILD)/unit_tests --gtest_brief=1
	$(PYTHON) -m pytest -q -n $(JOBS) $(TESTS)

# Adds the large outside programs whose tests `make test` skips.
test-all:
	@tools/install-packages build test test-all
	@tools/newest-perf >/dev/null
	@tools/stackvis >/dev/null
	@for program in duckdb go gcc-15 gcc-16; do tools/conda-program $$program >/dev/null || exit; done
	@BACKTRAIL_TEST_ALL=1 $(MAKE) --no-print-directory test

# The web report's tests, in Firefox in place of Chromium.
test-firefox: all
	@tools/install-packages test test-all firefox
	PATH="$$(dirname "$$(tools/conda-program geckodriver)"):$$PATH" BACKTRAIL_BROWSER=firefox \
	  BACKTRAIL_TEST_ALL=1 $(PYTHON) -m pytest -q tests/test_web*.py

# One Clang build, under ASan and UBSan, serves the tests and the fuzzers.
SANITIZED = CXX=clang++-19 $(MAKE) --no-print-directory BUILD=$(BUILD)/sanitized \
  SANITIZE=address,undefined,fuzzer-no-link

test-sanitized:
	@tools/install-packages build test fuzz
	@$(SANITIZED) test

# The tests that use several threads, under ThreadSanitizer.
test-threads:
	@tools/install-packages build test
	@$(MAKE) --no-print-directory all BUILD=$(BUILD)/threads SANITIZE=thread
	BACKTRAIL=$(abspath $(BUILD))/threads/backtrail \
	  TSAN_OPTIONS=suppressions=$(abspath tests/tsan.suppressions) \
	  $(PYTHON) -m pytest -q -n $(JOBS) tests/test_threads.py tests/test_report_properties.py

# Cross-compiles, and runs under QEMU the tests that need neither the kernel's events nor its vDSO.
EMULATED = $(abspath $(BUILD))/aarch64/emulated
READING_TESTS = agreement annotate branch_history diff export file_forms identity lines list \
  report script unwinding
test-aarch64:
	@tools/install-packages build test aarch64
	@$(MAKE) --no-print-directory configure BUILD=$(BUILD)/aarch64 \
	  CMAKE_FLAGS="--toolchain cmake/aarch64.cmake -DCMAKE_SYSROOT=$$(tools/aarch64-root)"
	cmake --build $(BUILD)/aarch64 -j $(JOBS) --target all unit_tests
	$(EMULATED)/unit_tests --gtest_brief=1
	$(EMULATED)/backtrail record -b --branch-source software true 2>&1 | grep 'need x86-64'
	BACKTRAIL=$(EMULATED)/backtrail BACKTRAIL_EMULATED=1 $(PYTHON) -m pytest -q -n $(JOBS) \
	  -k 'not true_callers and not a_cut_stack' $(or $(TESTS),$(READING_TESTS:%=tests/test_%.py))

# FUZZ_SECONDS for each of FUZZ_TARGETS.
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= recording binary lists
fuzz:
	@tools/install-packages build fuzz
	@$(SANITIZED) configure
	cmake --build $(BUILD)/sanitized -j $(JOBS) --target $(addprefix fuzz_,$(FUZZ_TARGETS))
	tools/fuzz $(BUILD)/sanitized $(FUZZ_SECONDS) $(FUZZ_TARGETS)

# clang-tidy cannot read GCC's precompiled header, so it gets commands without one.
lint:
	@tools/install-packages build test lint
	@$(MAKE) --no-print-directory configure BUILD=$(BUILD)/lint \
	  CMAKE_FLAGS=-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON
	tools/lint $(BUILD)/lint

format:
	git ls-files -co --exclude-standard 'src/*.cpp' 'src/*.h' 'tests/unit/*' 'tests/fuzz/*.cpp' 'tests/fuzz/*.h' \
	  | xargs clang-format-14 -i
	tools/scripts-lint/run --format

bench: all
	@tools/install-packages bench
	$(PYTHON) bench/run.py $(BUILD) $(ONLY)

install: all
	cmake --build $(BUILD) --target generated
	DESTDIR=$(DESTDIR) cmake --install $(BUILD) --prefix $(PREFIX)

deb: all
	@tools/install-packages deb
	cmake --build $(BUILD) --target generated
	cd $(BUILD) && cpack

static: all
	@tools/install-packages static
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) cmake --build $(BUILD) -j $(JOBS) --target static

# These two need root.
test-static: static
	$(AS_ROOT) tools/check-static $(BUILD)/static/backtrail

SUITE ?= bullseye
test-static-debian: static
	@tools/install-packages old-debian
	test -e $(BUILD)/$(SUITE)/etc/debian_version || \
	  $(AS_ROOT) debootstrap --variant=minbase $(SUITE) $(BUILD)/$(SUITE) $(MIRROR)
	$(AS_ROOT) tools/check-static $(BUILD)/static/backtrail $(BUILD)/$(SUITE)

bench-pgo: all
	@tools/install-packages bench-pgo
	PYTHONPATH=bench $(PYTHON) bench/pgo/speedup.py $(BUILD)

clean:
	rm -rf $(BUILD)
