# The PyTorch tests on the oldest and newest release for each CUDA. `make test` has the newest of all.

RELEASES ?= 2.0.0-cu117 2.5.1-cu118 2.1.0-cu121 2.10.0-cu128 2.11.0-cu130

.PHONY: test-releases
test-releases: deps
	@$(MAKE) -s $(SUBMAKE_FLAGS) all $(SIM)/libwsl.so
	@failed=; for release in $(RELEASES); do \
		scripts/setup.sh release $$release && \
		$(MAKE) -s --no-print-directory test-release RELEASE=$$release || failed="$$failed $$release"; \
	done; [ -z "$$failed" ] || { echo "==> Failed:$$failed" >&2; exit 1; }

# A build folder that differs from the usual one in what is compiled against the release's headers.
RELEASE_ENV = $(OOMTRACE_CACHE)/torch/$(RELEASE)
RELEASE_BUILD = $(BUILD)/releases/$(RELEASE)
RELEASE_PACKAGES = $(wildcard $(RELEASE_ENV)/lib/python3.??/site-packages)
RELEASE_HEADERS = $(wildcard $(addprefix $(RELEASE_PACKAGES)/nvidia/,cuda_runtime/include cu13/include))
RELEASE_RUNTIME = $(firstword $(wildcard $(RELEASE_HEADERS)/../lib/libcudart.so.1*))

# A runtime's wheel lacks crt/, whose macros are the same for each CUDA.
.PHONY: test-release
test-release:
	@echo "==> PyTorch $(RELEASE)"
	mkdir -p $(RELEASE_BUILD)/sim
	ln -sfr -t $(RELEASE_BUILD) $(BUILD)/bin $(BUILD)/lib
	ln -sfr -t $(RELEASE_BUILD)/sim $(STAND_IN_LIBRARIES) $(SIM)/libwsl.so
	$(MAKE) BUILD=$(RELEASE_BUILD) TORCH=$(RELEASE_PACKAGES)/torch \
		WHEEL_RUNTIME=$(RELEASE_RUNTIME) \
		WHEEL_FLAGS="$(BASE_FLAGS) -O1 -g -Itests -isystem $(RELEASE_HEADERS) -idirafter $(CUDA_WHEELS)/include" \
		$(RELEASE_BUILD)/tests/properties $(RELEASE_BUILD)/tests/libworkspace.so
	OOMTRACE_BUILD="$$(realpath $(RELEASE_BUILD))" $(RELEASE_ENV)/bin/python -m pytest \
		-p releases.subset $(PYTEST_FLAGS)
