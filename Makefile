# The front door: `make run` and `make test` install what is missing, and build with CMake.

PRESET ?= release
folder_of = $(if $(filter release,$(1)),build,build-$(1))
BUILD := $(call folder_of,$(PRESET))
PLUGINS := $(notdir $(wildcard plugins/*))

.PHONY: run demo bench test test-native test-python package wheels build configure races races-build fuzz arm64 gpu-kit reference site lint clean

run: configure
	cmake --build $(BUILD) --target opdock_product
	$(BUILD)/bin/opdock run configs/linear_chain_crf.json --inputs configs/inputs/linear_chain_crf.json

test: test-native $(if $(filter release,$(PRESET)),test-python)

test-native: build .venv/ready
	ctest --preset $(PRESET) --parallel $$(nproc)
	OPDOCK_BUILD=$(CURDIR)/$(BUILD) .venv/bin/pytest

test-python: build package
	.venv/bin/pytest python/tests

# Installs the Python package into .venv. With the main build's compiler and architectures, ccache reuses its objects.
package: .venv/python-ready
	CXX=$${CXX:-c++} OPDOCK_CUDA_ARCHITECTURES=auto OPDOCK_UNITY_BUILD=$${OPDOCK_UNITY_BUILD:-OFF} \
	  .venv/bin/pip install --quiet --no-build-isolation --config-settings build-dir=build/wheel .

wheels:
	tools/wheels

demo: build
	python3 examples/hot_swap/demo.py $(BUILD)

# The benchmark times the first release's CRF too, if this checkout has its commit.
FIRST_RELEASE := 863977a
$(BUILD)/first-release/build/plugins/linear_chain_crf.so: | configure
	mkdir -p $(BUILD)/first-release
	git archive $(FIRST_RELEASE) | tar -x -C $(BUILD)/first-release
	cmake -S bench/first_release -B $(BUILD)/first-release/build -GNinja -DOPDOCK_CUDA=OFF -DRELEASED=$(CURDIR)/$(BUILD)/first-release
	cmake --build $(BUILD)/first-release/build --target linear_chain_crf

bench: build package
	-$(MAKE) $(BUILD)/first-release/build/plugins/linear_chain_crf.so
	.venv/bin/pip install --quiet --requirement bench/requirements.txt
	cmake --build $(BUILD) --target row_template value_alone
	.venv/bin/python bench/run.py $(BUILD)/bin/opdock --output $(BUILD)/results
	$(BUILD)/bench/kernels
	$(BUILD)/bench/swap_latency

build: configure
	cmake --build $(BUILD)

configure:
	@tools/install-packages tools/packages.txt
	@test -f $(BUILD)/build.ninja || cmake --preset $(PRESET)

# The tests that use several threads, under ThreadSanitizer.
races: races-build
	ctest --preset tsan --parallel $$(nproc) --label-regex host --exclude-regex train

races-build: configure
	cmake --preset tsan
	cmake --build --preset tsan --target core_test call_test registry_test pipeline_test c_api_test swap_test

fuzz: .venv/ready
	$(MAKE) build PRESET=fuzz
	.venv/bin/python tests/fuzz/run.py build-fuzz

arm64: configure
	@tools/install-packages tools/arm64-packages.txt
	cmake --preset arm64
	cmake --build --preset arm64 --target $(addsuffix _test,$(PLUGINS))
	ctest --preset arm64 --parallel $$(nproc) --tests-regex "^($$(echo $(PLUGINS) | tr ' ' '|'))$$"

# The kit has code for every GPU that a package does, so it is a build of its own.
KIT_PRESET ?= packaged
gpu-kit: .venv/python-ready
	$(MAKE) configure PRESET=$(KIT_PRESET)
	.venv/bin/python tools/gpu_kit/build.py $(call folder_of,$(KIT_PRESET)) build/gpu-kit

reference: build
	python3 tools/reference.py $(BUILD)/bin/opdock > docs/operators.md

site: .venv/ready
	.venv/bin/pip install --quiet --requirement tools/site/requirements.txt
	.venv/bin/mkdocs build --config-file tools/site/mkdocs.yml

lint: configure package
	@tools/install-packages tools/lint-packages.txt
	tools/lint $(BUILD)

.venv/ready: tools/requirements.txt | configure
	python3 -m venv .venv
	.venv/bin/pip install --quiet --requirement tools/requirements.txt
	touch $@

.venv/python-ready: python/tests/requirements.txt .venv/ready
	.venv/bin/pip install --quiet --no-compile --requirement python/tests/requirements.txt
	touch $@

clean:
	rm -rf build build-*/ dist .venv
