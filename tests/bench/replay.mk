# Recording the traces takes minutes, so they are kept. Remove the folder to record them again.
.PHONY: bench-replay
bench-replay: all $(SIM_DRIVER) $(SIM)/libruntime.so
	OOMTRACE_BUILD="$$(realpath $(BUILD))" $(TEST_ENV)/bin/python tests/bench/replay.py \
		$(BUILD)/bench/replay
