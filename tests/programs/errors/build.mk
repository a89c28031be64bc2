# Libraries that make PyTorch raise the errors of other releases, backends and machines.

ERRORS := $(BUILD)/errors

$(ERRORS)/libfailing_allocator.so: tests/programs/errors/failing_allocator.c tests/programs/errors/throw.h $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC $(filter-out %.h,$^) -ldl -o $@

$(ERRORS)/libnvidia-ml.so.1: tests/programs/errors/asserting_nvml.c tests/programs/errors/throw.h \
		$(wildcard src/sim/nvml/*) $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC -Wl,-soname,$(@F) $< src/sim/nvml/cards.c $(SIM_DRIVER) -ldl -o $@

TEST_PROGRAMS += $(ERRORS)/libfailing_allocator.so $(ERRORS)/libnvidia-ml.so.1
