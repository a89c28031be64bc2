# The check on a real GPU.

# All that the machine with the GPU needs beside the checkout.
KIT := $(BUILD)/gpu-kit

.PHONY: gpu-kit gpu-programs check-gpu check-gpu-simulated
gpu-kit:
	@scripts/setup.sh gpu-kit
	@$(MAKE) -s $(SUBMAKE_FLAGS) all gpu-programs
	@scripts/make-gpu-kit.sh $(BUILD) $(KIT)

# Builds nothing, since the machine with the GPU may have no compiler.
PYTHON ?= python3
CHECK_GPU = tests/gpu/check.py --into "$${OUT:-$(BUILD)}"
check-gpu:
	@$(PYTHON) $(CHECK_GPU) $(KIT) $(CHECK_FLAGS)

check-gpu-simulated:
	@scripts/setup.sh test
	@$(MAKE) -s $(SUBMAKE_FLAGS) all test-programs
	@SIMGPU_CARDS_MIB=$${SIMGPU_CARDS_MIB:-81079,81079} LD_LIBRARY_PATH="$$(realpath $(SIM))" \
		LD_PRELOAD=libruntime.so $(TEST_ENV)/bin/python $(CHECK_GPU) $(BUILD) $(CHECK_FLAGS)

# FIT_PYTHON should have the releases that the archive names.
FIT_PYTHON ?= $(TEST_ENV)/bin/python
.PHONY: compare-fit
compare-fit: all
	@$(FIT_PYTHON) tests/gpu/compare_fit.py $(FIT) "$(ARCHIVE)"

gpu-programs: $(addprefix $(BUILD)/gpu/,hooks.json probe probe-cuda12)
TEST_PROGRAMS += $(addprefix $(BUILD)/gpu/,hooks.json probe-simulated)

$(BUILD)/gpu/hooks.json: tests/gpu/hook_rows.c src/record/feeds/driver/hook_table.h
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $< -o $(@D)/hook_rows
	$(@D)/hook_rows >$@

NVCC_WHEELS := $(OOMTRACE_CACHE)/nvcc/nvidia/cu13
NVCC ?= $(or $(shell command -v nvcc),$(NVCC_WHEELS)/bin/nvcc -L$(NVCC_WHEELS)/lib)
$(BUILD)/gpu/probe: tests/gpu/probe.cu
	@mkdir -p $(@D)
	$(NVCC) -g -cudart static -arch=all-major $< -ldl -o $@

# The oldest runtime of CUDA 12 runs on every driver for 12. Its crt/ is the same as that of 13.
CUDA_12 := $(OOMTRACE_CACHE)/cuda-12/targets/x86_64-linux
$(BUILD)/gpu/probe-cuda12: tests/gpu/probe.cu
	@mkdir -p $(@D)
	$(CXX) -g -isystem $(CUDA_12)/include -idirafter $(CUDA_WHEELS)/include -x c++ $< -x none \
		$(CUDA_12)/lib/libcudart_static.a -ldl -lrt -pthread -o $@

$(BUILD)/gpu/probe-simulated: tests/gpu/probe.cu $(SIM)/libruntime.so
	@mkdir -p $(@D)
	$(CXX) $(WARNINGS) -g -isystem $(CUDA_WHEELS)/include -x c++ $< -x none $(SIM)/libruntime.so -ldl -o $@
