# What JAX needs of the simulated machine. XLA opens each of NVIDIA's libraries by its name, past any
# preload, so each name is an empty library that needs the stand-in. One preload brings them all.

XLA_TESTS := $(BUILD)/tests/xla
OPENED_BY_XLA := $(addprefix $(XLA_TESTS)/,libcudart.so.13 libcudnn.so.9 libcublas.so.13 \
	libcublasLt.so.13 libnccl.so.2)
$(OPENED_BY_XLA): tests/frameworks/xla/host_functions.c $(SIM)/libruntime.so
	@mkdir -p $(@D)
	$(CC) -shared -fPIC -Wl,--no-as-needed,-soname,$(@F) $^ -o $@

$(BUILD)/tests/libjax_machine.so: tests/frameworks/xla/machine.c $(OPENED_BY_XLA)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC -Wl,--no-as-needed,-rpath,'$$ORIGIN/xla' $^ -ldl -o $@

TEST_PROGRAMS += $(BUILD)/tests/libjax_machine.so
