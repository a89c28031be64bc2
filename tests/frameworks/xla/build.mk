# What JAX needs of the simulated machine. XLA opens each of NVIDIA's libraries by its name, past any
# preload, so each name is an empty library that needs the stand-in. One preload brings them all.

XLA_TESTS := $(BUILD)/tests/xla
OPENED_BY_XLA := $(addprefix $(XLA_TESTS)/,libcudart.so.13 libcudnn.so.9 libcublas.so.13 \
	libcublasLt.so.13)
$(OPENED_BY_XLA): tests/frameworks/xla/host_functions.c $(SIM)/libruntime.so
	@mkdir -p $(@D)
	$(CC) -shared -fPIC -Wl,--no-as-needed,-soname,$(@F) $^ -o $@

$(BUILD)/tests/libjax_machine.so: tests/frameworks/xla/machine.c $(OPENED_BY_XLA)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC -Wl,--no-as-needed,-rpath,'$$ORIGIN/xla' $^ -ldl -o $@

TEST_PROGRAMS += $(BUILD)/tests/libjax_machine.so

STAND_IN_PLUGINS := $(addprefix $(XLA_TESTS)/,xla_cuda_plugin.so libtpu.so pjrt_c_api_cpu_plugin.so)
$(STAND_IN_PLUGINS): tests/frameworks/xla/plugin.c
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC $< -o $@

TEST_PROGRAMS += $(STAND_IN_PLUGINS)

.PHONY: bench-jax
bench-jax: all $(BUILD)/tests/libjax_machine.so $(SIM)/libhost.so $(SIM)/libnvidia-ml.so.1
	PYTHONPATH=tests:tests/support $(BENCH_PYTHON) tests/frameworks/xla/bench_jax.py
