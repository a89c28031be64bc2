# Links to the simulated GPU of src/sim, and the simulated machines around it.

$(SIM_DRIVER) $(SIM)/libruntime.so $(SIM)/libnvidia-ml.so.1: $(SIM)/%: $(STAND_INS)/%
	@mkdir -p $(@D)
	ln -sfr $< $@

$(SIM)/libwsl.so $(SIM)/libhost.so: $(SIM)/lib%.so: tests/sim/%.c
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC $< -ldl -o $@

TEST_PROGRAMS += $(SIM)/libhost.so $(SIM)/libruntime.so $(SIM)/libwsl.so $(BUILD)/tests/random_calls

# A stand-in for TensorFlow, which allocates as those in tests/named do.
$(BUILD)/tests/libtensorflow_framework.so.2: tests/programs/library.c $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC $^ -o $@
TEST_PROGRAMS += $(BUILD)/tests/libtensorflow_framework.so.2

# Linked with NVIDIA's runtime, so that it asks the stand-in for that release's version of each name.
WHEEL_RUNTIME = $(CUDA_WHEELS)/lib/libcudart.so.13
$(BUILD)/tests/properties: tests/programs/properties.c
	@mkdir -p $(@D)
	$(CC) $(WHEEL_FLAGS) $< $(WHEEL_RUNTIME) -Wl,-rpath,$(dir $(WHEEL_RUNTIME)) -o $@
TEST_PROGRAMS += $(BUILD)/tests/properties
