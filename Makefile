# Each target first installs what it needs and is missing; see scripts/setup.sh.
JOBS ?= $(shell nproc)
DATA ?= ../shared/data
FUZZ_SECONDS ?= 300
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/targets/*.cpp)))
PYTHON := .deps/venv/bin/python
DEMO_MODEL := build/demo/detr-resnet-50.onnx
TEXT_MODEL := build/demo/all-MiniLM-L6-v2
CONFIGURE := cmake -S . -G Ninja --log-level=NOTICE
FOR_TESTS := -DINFERRY_BUILD_TESTS=ON -DINFERRY_WERROR=ON
UNOPTIMISED := -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-g1

# Up to GCC 13 and LLVM 16, LeakSanitizer may misjudge a module's thread-local block, and crash on it at exit.
export ASAN_OPTIONS ?= intercept_tls_get_addr=0

.PHONY: all demo release test test-all test-threads test-memory test-memory-all test-arm64 fuzz bench docs reference pictures lint format clean test-build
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

# TENSORRT names a folder of TensorRT's headers for each major version that the release is to serve.
release:
	@scripts/setup.sh release $(if $(TENSORRT),cuda)
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) scripts/release.sh $(TENSORRT)

test-build:
	@scripts/setup.sh test python qnn
	$(CONFIGURE) -B build $(FOR_TESTS)
	cmake --build build -j $(JOBS)

test: test-build $(DEMO_MODEL) $(TEXT_MODEL)/vocab.txt test-threads
	ctest --test-dir build --output-on-failure -j $(JOBS)
	$(PYTHON) -m pytest -m "not slow" -n $$(($(JOBS) * 2)) --dist worksteal  # Many mostly wait for servers.

test-all: test test-memory-all test-arm64 release
	@scripts/setup.sh peers counting browser rknn ray packages systems
	$(PYTHON) -m pytest -m slow

# The pipeline and plugins under ThreadSanitizer.
test-threads: test-build
	$(CONFIGURE) -B build/tsan $(FOR_TESTS) $(UNOPTIMISED) -DINFERRY_SANITIZE=thread
	cmake --build build/tsan -j $(JOBS) --target pipeline_tests
	ctest --test-dir build/tsan --output-on-failure -R pipeline_tests

# The unit tests under AddressSanitizer and UBSan; test-memory-all adds the other C++ tests.
test-memory: test-build
	$(CONFIGURE) -B build/asan $(FOR_TESTS) $(UNOPTIMISED) -DINFERRY_SANITIZE=address,undefined
	cmake --build build/asan -j $(JOBS) --target unit_tests
	ctest --test-dir build/asan --output-on-failure -R unit_tests

test-memory-all: test-memory
	cmake --build build/asan -j $(JOBS) --target backends_tests builtin_tests conformance_tests fuzz_tests pipeline_tests sdk_tests \
	  simulated_cuda_tests
	ctest --test-dir build/asan --output-on-failure -E unit_tests

# The unit, kernel and conformance tests on 64-bit Arm, under qemu.
test-arm64:
	@scripts/setup.sh arm64
	$(CONFIGURE) -B build/arm64 $(FOR_TESTS) --toolchain cmake/aarch64.cmake
	cmake --build build/arm64 -j $(JOBS) --target unit_tests backends_tests builtin_tests conformance_tests
	ctest --test-dir build/arm64 --output-on-failure -R 'unit_tests|backends_tests|builtin_tests|conformance_tests'

fuzz:
	@scripts/setup.sh fuzz
	CC=clang-14 CXX=clang++-14 $(CONFIGURE) -B build/fuzz -DINFERRY_BUILD_TESTS=ON -DCMAKE_BUILD_TYPE=Debug \
	  '-DCMAKE_CXX_FLAGS_DEBUG=-O1 -g1 -D_GLIBCXX_ASSERTIONS' -DINFERRY_SANITIZE=address,undefined,fuzzer-no-link
	cmake --build build/fuzz -j $(JOBS) --target fuzzer
	printf '%s\n' $(FUZZ_TARGETS) | xargs -P $(JOBS) -n 1 tests/fuzz/run.sh $(FUZZ_SECONDS)

bench: test-build
	@scripts/setup.sh peers
	$(PYTHON) bench/compare.py $(DATA)
	build/bench/layers $(DATA)/models/yolov8n.onnx
	$(PYTHON) bench/ops.py
	$(PYTHON) bench/tensorrt_op.py
	$(PYTHON) bench/scheduler.py
	$(PYTHON) bench/scale.py
	$(PYTHON) bench/candidates.py
	$(PYTHON) bench/motion.py $(DATA)/models/yolo11n_320.onnx
	build/bench/gate $(DATA)/models/yolo11n_320.onnx
	$(PYTHON) bench/camera_memory.py
	$(PYTHON) bench/serve.py $(DATA)

docs:
	@scripts/setup.sh docs
	NO_MKDOCS_2_WARNING=1 .deps/docs/bin/mkdocs build

# The docs' generated pages.
reference: all
	$(PYTHON) scripts/docs/reference.py

pictures: all $(DEMO_MODEL)
	@scripts/setup.sh test browser
	PYTHONPATH=tests/cli $(PYTHON) scripts/docs/pictures.py

lint:
	@scripts/setup.sh lint python
	$(CONFIGURE) -B build $(FOR_TESTS)
	scripts/lint.sh

format:
	@scripts/setup.sh lint
	scripts/lint.sh --fix

clean:
	rm -rf build build-wheel
