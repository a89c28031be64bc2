$(BUILD)/bench/steady: tests/bench/steady.c include/oomtrace.h $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) $< $(SIM_DRIVER) -ldl -o $@

TEST_PROGRAMS += $(BUILD)/bench/steady

# WATCH_PARTS picks among time, memory and ranks.
.PHONY: bench-watch
bench-watch: all $(BUILD)/bench/steady $(SIM)/libruntime.so
	$(BENCH_PYTHON) tests/bench/watch.py $(WATCH_PARTS)
