# A thin front for CMake. BUILD, WERROR and SANITIZE choose the build; JOBS its parallelism.
BUILD ?= build
WERROR ?= OFF
SANITIZE ?=
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
export DEBUGINFOD_URLS :=
export BACKTRAIL := $(abspath $(BUILD))/backtrail

.PHONY: all configure demo test test-all lint format fuzz test-threads bench bench-pgo install deb clean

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
	@tools/stackvis >/dev/null
	@tools/duckdb >/dev/null
	@BACKTRAIL_TEST_ALL=1 $(MAKE) --no-print-directory test

# The tests that use several threads, under ThreadSanitizer.
test-threads:
	@tools/install-packages build test
	@$(MAKE) --no-print-directory all BUILD=$(BUILD)/threads SANITIZE=thread
	BACKTRAIL=$(abspath $(BUILD))/threads/backtrail \
	  TSAN_OPTIONS=suppressions=$(abspath tests/tsan.suppressions) \
	  $(PYTHON) -m pytest -q tests/test_threads.py tests/test_report_properties.py

# FUZZ_SECONDS for each of FUZZ_TARGETS, under ASan and UBSan.
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= recording binary lists
fuzz:
	@tools/install-packages build fuzz
	@CXX=clang++-19 $(MAKE) --no-print-directory configure BUILD=$(BUILD)/fuzz \
	  SANITIZE=address,undefined,fuzzer-no-link
	cmake --build $(BUILD)/fuzz -j $(JOBS) --target $(addprefix fuzz_,$(FUZZ_TARGETS))
	tools/fuzz $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

lint:
	@tools/install-packages build test lint
	@$(MAKE) --no-print-directory configure
	tools/lint $(BUILD)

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

bench-pgo: all
	@tools/install-packages bench-pgo
	$(PYTHON) bench/pgo/speedup.py $(BUILD)

clean:
	rm -rf $(BUILD)
