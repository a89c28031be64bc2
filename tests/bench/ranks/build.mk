$(BUILD)/bench/rank: tests/bench/ranks/rank.c include/oomtrace.h $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) $< $(SIM_DRIVER) -ldl -o $@

TEST_PROGRAMS += $(BUILD)/bench/rank

# It needs 4 GB of disk for a while.
.PHONY: bench-ranks
bench-ranks: all $(BUILD)/bench/rank
	OOMTRACE_BUILD="$$(realpath $(BUILD))" $(TEST_ENV)/bin/python tests/bench/ranks/ranks.py
