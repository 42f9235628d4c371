# Each target first installs what it needs and is missing; see scripts/setup.sh.
JOBS ?= $(shell nproc)
DATA ?= ../shared/data
PYTHON := .deps/venv/bin/python
DEMO_MODEL := build/demo/detr-resnet-50.onnx
TEXT_MODEL := build/demo/all-MiniLM-L6-v2
CONFIGURE := cmake -S . -G Ninja --log-level=NOTICE
FOR_TESTS := -DINFERRY_BUILD_TESTS=ON -DINFERRY_WERROR=ON

.PHONY: all demo test test-all test-threads test-memory test-arm64 bench lint format clean test-build
.NOTPARALLEL:

all:
	@scripts/setup.sh build
	$(CONFIGURE) -B build
	cmake --build build -j $(JOBS)

demo: all $(DEMO_MODEL)
	build/bin/inferry run -m $(DEMO_MODEL) .deps/scikit-image/skimage/data/coffee.png -o build/demo/coffee.jpg
	@echo "The annotated picture is build/demo/coffee.jpg"

$(DEMO_MODEL): examples/demo/make_detr.py
	@scripts/setup.sh demo
	$(PYTHON) $< $@

$(TEXT_MODEL)/vocab.txt:
	@scripts/setup.sh demo
	.deps/venv/bin/hf download --quiet Xenova/all-MiniLM-L6-v2 onnx/model_quantized.onnx --local-dir $(TEXT_MODEL)
	.deps/venv/bin/hf download --quiet Xenova/all-MiniLM-L6-v2 vocab.txt --local-dir $(TEXT_MODEL)

test-build:
	@scripts/setup.sh test qnn
	$(CONFIGURE) -B build $(FOR_TESTS)
	cmake --build build -j $(JOBS)

test: test-build $(DEMO_MODEL) $(TEXT_MODEL)/vocab.txt test-threads
	ctest --test-dir build --output-on-failure
	$(PYTHON) -m pytest -m "not slow"

test-all: test test-memory test-arm64
	@scripts/setup.sh peers
	$(PYTHON) -m pytest -m slow

# The scheduler and plugins under ThreadSanitizer, and all C++ tests under AddressSanitizer.
test-threads: test-build
	$(CONFIGURE) -B build/tsan $(FOR_TESTS) -DINFERRY_SANITIZE=thread -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-g1
	cmake --build build/tsan -j $(JOBS) --target pipeline_tests
	ctest --test-dir build/tsan --output-on-failure -R pipeline_tests

test-memory: test-build
	$(CONFIGURE) -B build/asan $(FOR_TESTS) -DINFERRY_SANITIZE=address,undefined -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-g1
	cmake --build build/asan -j $(JOBS) --target unit_tests backends_tests sdk_tests conformance_tests pipeline_tests
	ctest --test-dir build/asan --output-on-failure

# The unit, kernel and conformance tests on 64-bit Arm, under qemu.
test-arm64:
	@scripts/setup.sh arm64
	$(CONFIGURE) -B build/arm64 $(FOR_TESTS) --toolchain cmake/aarch64.cmake
	cmake --build build/arm64 -j $(JOBS) --target unit_tests backends_tests conformance_tests
	ctest --test-dir build/arm64 --output-on-failure -R 'unit_tests|backends_tests|conformance_tests'

bench: test-build
	@scripts/setup.sh peers
	$(PYTHON) bench/compare.py $(DATA)
	$(PYTHON) bench/ops.py
	$(PYTHON) bench/scheduler.py

lint:
	@scripts/setup.sh lint
	$(CONFIGURE) -B build $(FOR_TESTS)
	scripts/lint.sh

format:
	@scripts/setup.sh lint
	scripts/lint.sh --fix

clean:
	rm -rf build
