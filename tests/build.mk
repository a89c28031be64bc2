# The programs that the tests and the demo run.

TEST_ENV := $(OOMTRACE_CACHE)/test
SIM := $(BUILD)/sim
SIM_DRIVER := $(SIM)/libcuda.so.1
PROGRAM_FLAGS = $(BASE_FLAGS) -O1 -g -Isrc -Itests -Iinclude $(CUDA_FLAGS)
# For programs that use the runtime of the tests' PyTorch.
WHEEL_FLAGS = $(BASE_FLAGS) -O1 -g -Itests -isystem $(CUDA_WHEELS)/include

# Each adds to TEST_PROGRAMS.
include $(sort $(shell find tests/ -mindepth 2 -name build.mk))

# These link against the simulated driver only for its name, and run on a real one too.
$(BUILD)/demo/render: demo/render.c
$(BUILD)/demo/has-gpu: demo/has_gpu.c
DEMO_PROGRAMS := $(BUILD)/demo/render $(BUILD)/demo/has-gpu
$(DEMO_PROGRAMS): $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) $(filter %.c,$^) $(SIM_DRIVER) -o $@

$(BUILD)/tests/%: tests/programs/%.c $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) $^ -ldl -pthread -o $@

$(BUILD)/tests/runtime_user: tests/programs/runtime_user.c $(SIM)/libruntime.so
	@mkdir -p $(@D)
	$(CC) $(WHEEL_FLAGS) $^ -o $@

RUNTIME_shared = $(CUDA_WHEELS)/lib/libcudart.so.13 -Wl,-rpath,$(CUDA_WHEELS)/lib
RUNTIME_static = $(CUDA_WHEELS)/lib/libcudart_static.a -lstdc++ -lrt
$(BUILD)/tests/real_runtime_%: tests/programs/real_runtime.c
	@mkdir -p $(@D)
	$(CC) $(WHEEL_FLAGS) -fPIE -pie $< $(RUNTIME_$*) -ldl -pthread -o $@

TORCH = $(wildcard $(TEST_ENV)/lib/python*/site-packages/torch)
$(BUILD)/tests/libworkspace.so: tests/programs/workspace.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++20 -shared -fPIC -isystem $(TORCH)/include $< -L$(TORCH)/lib -lc10 -lc10_cuda -o $@

LIBRARY_NAMES := libnccl.so.2 libcublasLt.so.13 libcudnn_ops.so.9 xla_cuda_plugin.so libother.so
$(addprefix $(BUILD)/tests/named/,$(LIBRARY_NAMES)): tests/programs/library.c $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC $^ -o $@

$(BUILD)/tests/operator_names: tests/programs/operator_names.c src/frameworks/torch/operators.c src/base/strings.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(ANALYSER_FLAGS) $^ $(ANALYSER_LIBS) -o $@

$(BUILD)/tests/libraising.so: tests/programs/raising.c
$(BUILD)/tests/libfuture.so: tests/programs/gaps.c
$(BUILD)/tests/libraising.so $(BUILD)/tests/libfuture.so:
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC $^ -o $@
$(BUILD)/tests/gaps: private PROGRAM_FLAGS += -DCALLER

SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
$(BUILD)/tests/unit: tests/unit/unit.c $(wildcard src/system/*.[ch] src/trace/*.[ch] src/base/address_map.[ch]) \
		$(wildcard src/secrets/*.[ch]) src/record/arch/x86_64/python_layout.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) -O1 -g $(SANITIZE) $(ANALYSER_FLAGS) $(filter %.c,$^) $(ANALYSER_LIBS) \
		-lcmocka -o $@

TEST_PROGRAMS += $(addprefix $(BUILD)/tests/, \
	counting own_pool operator_names libraising.so gaps libfuture.so $(addprefix named/,$(LIBRARY_NAMES)) \
	unit steps runtime_user real_runtime_shared real_runtime_static libworkspace.so)

# These need clang or PyTorch, or compile all of the source again.
LARGE_PROGRAMS := hazards/fuzz hazards/races tests/libworkspace.so

.PHONY: demo-programs test-programs quick-programs test-quick
demo-programs: $(DEMO_PROGRAMS) $(SIM)/libnvidia-ml.so.1
test-programs: demo-programs $(TEST_PROGRAMS)
quick-programs: demo-programs $(filter-out $(addprefix $(BUILD)/,$(LARGE_PROGRAMS)),$(TEST_PROGRAMS))

# tests/support/quick.py decides which tests are left out.
test-quick:
	@scripts/setup.sh test-quick
	@$(MAKE) -s $(SUBMAKE_FLAGS) all quick-programs
	$(BUILD)/tests/unit
	OOMTRACE_BUILD="$$(realpath $(BUILD))" OOMTRACE_NOT_BUILT="$(LARGE_PROGRAMS)" \
		$(OOMTRACE_CACHE)/quick/bin/python -m pytest -p quick -n auto --dist loadfile $(PYTEST_FLAGS)
