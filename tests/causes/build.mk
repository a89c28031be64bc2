$(BUILD)/tests/detect: tests/programs/detect.c \
		$(filter-out $(BUILD)/obj/analyser/src/cli/%,$(ANALYSER_OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) $(ANALYSER_FLAGS) $(LDFLAGS) $^ $(ANALYSER_LIBS) -ldl -o $@

TEST_PROGRAMS += $(BUILD)/tests/detect $(BUILD)/tests/long_runs

.PHONY: bench-warning
bench-warning: all $(SIM_DRIVER) $(SIM)/libruntime.so
	$(BENCH_PYTHON) tests/bench/warning.py
