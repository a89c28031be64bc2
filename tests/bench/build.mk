$(BUILD)/bench/bound: tests/bench/bound.c include/oomtrace.h $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) $< $(SIM_DRIVER) -ldl -o $@

TEST_PROGRAMS += $(BUILD)/bench/bound

BENCH_EVENTS ?= 100000000
.PHONY: bench
bench: all $(BUILD)/bench/bound
	rm -rf $(BUILD)/bench/out
	OOMTRACE_DIR=$(BUILD)/bench/out LD_LIBRARY_PATH=$(SIM) LD_PRELOAD=$(LIBRARY) \
		$(BUILD)/bench/bound $(BENCH_EVENTS) '$(BUILD)/bench/out/*/*.oomtrace'

.PHONY: bench-naming
bench-naming: all $(SIM_DRIVER) $(SIM)/libruntime.so
	rm -rf $(BUILD)/bench/naming
	OOMTRACE_DIR=$(BUILD)/bench/naming LD_LIBRARY_PATH=$(SIM) LD_PRELOAD="$(LIBRARY) libruntime.so" \
		$(TEST_ENV)/bin/python tests/bench/naming.py 2>/dev/null

# The bound is lifted, so that the page is made from every event.
.PHONY: bench-html
bench: bench-html
bench-html: all $(BUILD)/bench/bound
	rm -rf $(BUILD)/bench/html
	OOMTRACE_DIR=$(BUILD)/bench/html OOMTRACE_MAX_SIZE=1G LD_LIBRARY_PATH=$(SIM) LD_PRELOAD=$(LIBRARY) \
		$(BUILD)/bench/bound 10000000 '$(BUILD)/bench/html/*/*.oomtrace' >/dev/null
	$(TEST_ENV)/bin/python tests/bench/html_page.py $(BUILD) $(BUILD)/bench/html

include tests/bench/replay.mk
