TEST_PROGRAMS += $(BUILD)/tests/shuffling
