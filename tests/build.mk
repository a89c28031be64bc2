# The simulated GPU, and the programs that the tests and the demo run.

TEST_ENV := $(OOMTRACE_CACHE)/test
SIM := $(BUILD)/sim
SIM_DRIVER := $(SIM)/libcuda.so.1
PROGRAM_FLAGS = $(BASE_FLAGS) -O1 -g -Itests $(CUDA_FLAGS)
# The stand-in runtime has to agree with PyTorch's own on the layout of structures.
WHEEL_FLAGS = $(BASE_FLAGS) -O1 -g -Itests -isystem $(CUDA_WHEELS)/include

$(SIM_DRIVER): tests/sim/cards.c $(wildcard tests/sim/driver_*.c tests/sim/*.h)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC -Wl,-Bsymbolic,-soname,$(@F) $(filter %.c,$^) -pthread -o $@

$(SIM)/libruntime.so: tests/sim/runtime.c tests/sim/runtime_work.c
	@mkdir -p $(@D)
	$(CC) $(WHEEL_FLAGS) -shared -fPIC -Wl,-soname,$(@F) $^ -ldl -pthread -o $@

$(SIM)/libwsl.so: tests/sim/wsl.c
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC $< -o $@

sim: $(SIM_DRIVER) $(SIM)/libruntime.so $(SIM)/libwsl.so
