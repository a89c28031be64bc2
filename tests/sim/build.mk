# The simulated GPU.

$(SIM_DRIVER): tests/sim/cards.c $(wildcard tests/sim/driver_*.c tests/sim/*.h)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC -Wl,-Bsymbolic,-soname,$(@F) $(filter %.c,$^) -pthread -o $@

$(SIM)/libruntime.so: $(wildcard tests/sim/runtime*.[ch])
	@mkdir -p $(@D)
	$(CC) $(WHEEL_FLAGS) -shared -fPIC -Wl,-soname,$(@F) $(filter %.c,$^) -ldl -pthread -o $@

$(SIM)/libnvidia-ml.so.1: tests/sim/nvml.c $(SIM_DRIVER)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC -Wl,-soname,$(@F) $^ -o $@

$(SIM)/libwsl.so $(SIM)/libhost.so: $(SIM)/lib%.so: tests/sim/%.c
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC $< -ldl -o $@

TEST_PROGRAMS += $(SIM)/libhost.so $(SIM)/libruntime.so $(SIM)/libwsl.so $(BUILD)/tests/random_calls

# A stand-in for TensorFlow, which allocates as those in tests/named do.
$(BUILD)/tests/libtensorflow_framework.so.2: tests/programs/library.c $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC $^ -o $@
TEST_PROGRAMS += $(BUILD)/tests/libtensorflow_framework.so.2
