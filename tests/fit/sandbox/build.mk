$(BUILD)/tests/libold_landlock.so: tests/programs/old_landlock.c
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC $< -ldl -o $@

TEST_PROGRAMS += $(BUILD)/tests/libold_landlock.so
