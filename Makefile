# A front for CMake; docs/testing.md describes the targets.
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
export CMAKE_GENERATOR ?= $(if $(shell command -v ninja),Ninja,Unix Makefiles)

# Python tools go into .venv, unless PYTHON names an interpreter that already has them.
# Ingot looks for NVRTC in $VIRTUAL_ENV.
ifeq ($(origin PYTHON),command line)
  needs =
  export VIRTUAL_ENV := $(shell $(PYTHON) -c 'import sys; print(sys.prefix)')
else
  needs = .venv/$(1).installed
  PYTHON := $(CURDIR)/.venv/bin/python
  export VIRTUAL_ENV := $(CURDIR)/.venv
endif
TOOLS = PATH="$(VIRTUAL_ENV)/bin:$$PATH"
PYTEST = $(PYTHON) -m pytest -q -n $(JOBS)
C_FILES = $(shell find include src tests examples bench -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')
OLD_NVRTC = build/old-nvrtc/nvidia/cuda_nvrtc/lib/libnvrtc.so.11.2
STANDIN = $(CURDIR)/build/tests/standin
FUZZ_SECONDS ?= 600
THREAD_TESTS = engine_context_test engine_stop_test vision_detect_test
CHECKED = -DINGOT_TESTS=ON -DINGOT_WERROR=ON
# For a Python that loads the library. It never frees all of its own memory.
WITH_ASAN = ASAN_OPTIONS=detect_leaks=0 \
  LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)"

# $(call compile,FOLDER,CMAKE OPTIONS)
compile = cmake -B $(1) $(2) --log-level=WARNING && cmake --build $(1) -j $(JOBS)
ctest = cd $(1) && ctest -j $(JOBS) --output-on-failure --timeout 600

.PHONY: all install deb setup demo test test-full test-arm test-x86 test-threads test-gpu fuzz bench lint lint-format lint-python lint-tidy format clean

all:
	$(call compile,build)

install: all
	cmake --install build --prefix "$(PREFIX)"
	@if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then ldconfig; fi

deb: all
	scripts/package-deb.sh build build

setup:
	@scripts/setup.sh

demo: all
	build/ingot build examples/demo/shapes.onnx -o build/shapes.engine
	build/examples/demo build/shapes.engine 1 build/shapes.pgm
	build/ingot segment build/shapes.engine build/shapes.pgm --names examples/demo/shapes.names \
	  -o build/demo --overwrite
	@echo "The picture is $(CURDIR)/build/demo/shapes.png"

test: setup $(call needs,test)
	$(call compile,build-asan,$(CHECKED) -DINGOT_SANITIZE=ON)
	$(call ctest,build-asan)
	INGOT_BUILD_DIR=build-asan $(PYTEST) -m 'not slow' tests/python
	INGOT_BUILD_DIR=build-asan $(WITH_ASAN) $(PYTEST) -m 'not slow' tests/package

test-full: test test-arm test-x86 test-threads $(call needs,bench) $(call needs,tensorflow) $(call needs,cluster) $(OLD_NVRTC)
	$(call compile,build,$(CHECKED))
	$(call ctest,build)
	for card in 53 61 75; do INGOT_NVRTC=$(CURDIR)/$(OLD_NVRTC) \
	  build/tests/harness/ingot_harness --compile-only $$card --small || exit; done
	INGOT_CUDA_DRIVER=$(STANDIN)/libcuda-standin.so INGOT_NVRTC=$(STANDIN)/libnvrtc-standin.so \
	  INGOT_STANDIN_CARD=90 build/tests/harness/ingot_harness --device cuda --small --tactic wgmma
	INGOT_BUILD_DIR=build $(PYTEST)

# The harness on NEON, with and without its dot product, under QEMU.
test-arm:
	@scripts/setup.sh gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
	$(call compile,build-arm,$(CHECKED) -DINGOT_PROGRAMS=OFF --toolchain cmake/aarch64.cmake)
	cd build-arm && ctest -j $(JOBS) --output-on-failure -R harness_cpu

# The harness on VNNI, AVX-512 and AMX, with plain loops for their instructions.
test-x86: setup
	cmake -B build $(CHECKED) --log-level=WARNING
	if [ "$$(uname -m)" = x86_64 ]; then cmake --build build -j $(JOBS) --target run_emulated_harness; fi

# Contexts that share an engine, and the vision pipelines' helpers, under ThreadSanitizer.
test-threads: setup
	cmake -B build-tsan $(CHECKED) -DCMAKE_C_FLAGS="-g1 -fsanitize=thread" --log-level=WARNING
	cmake --build build-tsan -j $(JOBS) --target $(THREAD_TESTS)
	for test in $(THREAD_TESTS); do INGOT_TEST_DEVICES=cpu setarch -R build-tsan/tests/$$test || exit; done

fuzz: all $(call needs,test)
	@scripts/setup.sh clang libclang-rt-dev
	CC=clang cmake -B build-fuzz -DINGOT_TESTS=ON -DINGOT_SANITIZE=ON -DINGOT_FUZZ=ON --log-level=WARNING
	cmake --build build-fuzz -j $(JOBS) --target ingot_fuzzer
	PYTHONPATH=bench $(PYTHON) tests/python/fuzz_seeds.py build-fuzz/seeds
	scripts/fuzz.sh build-fuzz $(FUZZ_SECONDS) $(TARGETS)

test-gpu: $(if $(PREBUILT),,setup) $(call needs,test)
	$(if $(PREBUILT),,$(call compile,build,$(CHECKED)))
	scripts/test-gpu.sh build $(PYTHON)

bench: $(if $(PREBUILT),,all) $(call needs,bench)
	$(PYTHON) bench/compare.py $(ARGS)

lint: lint-format lint-python lint-tidy

lint-format: $(call needs,lint)
	@echo clang-format; $(TOOLS) clang-format --dry-run --Werror $(C_FILES)

lint-python: $(call needs,lint)
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy

lint-tidy: setup $(call needs,lint)
	cmake -B build-lint $(CHECKED) --log-level=WARNING
	@echo clang-tidy; ls -S $(filter %.c,$(C_FILES)) | $(TOOLS) xargs -P $(JOBS) -n 4 \
	  clang-tidy -p build-lint --quiet --extra-arg=-fno-caret-diagnostics

format: $(call needs,lint)
	@echo clang-format; $(TOOLS) clang-format -i $(C_FILES)
	$(PYTHON) -m ruff check --fix-only
	$(PYTHON) -m ruff format

clean:
	rm -rf build build-asan build-arm build-tsan build-fuzz build-lint

# Apart from the other packages, where Ingot would find it by itself.
$(OLD_NVRTC): requirements/old-nvrtc.txt | $(call needs,test)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --upgrade --target build/old-nvrtc -r $<
	touch $@

.venv/%.installed: requirements/%.txt requirements/test.txt | setup
	test -x .venv/bin/pip || python3 -m venv .venv
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r $<
	touch $@
