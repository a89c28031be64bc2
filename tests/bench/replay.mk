# The full trace is recorded afresh, to time its failure. The others are kept in the folder.
.PHONY: bench-replay
bench-replay: all $(SIM_DRIVER) $(SIM)/libruntime.so
	OOMTRACE_BUILD="$$(realpath $(BUILD))" $(TEST_ENV)/bin/python tests/bench/replay.py \
		$(REPLAY_FLAGS) $(BUILD)/bench/replay
