$(BUILD)/bench/bound: tests/bench/bound.c include/oomtrace.h $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) $< $(SIM_DRIVER) -ldl -o $@

TEST_PROGRAMS += $(BUILD)/bench/bound $(BUILD)/bench/threads

BENCH_EVENTS ?= 100000000
.PHONY: bench-bound
bench-bound: all $(BUILD)/bench/bound
	rm -rf $(BUILD)/bench/out
	OOMTRACE_DIR=$(BUILD)/bench/out LD_LIBRARY_PATH=$(SIM) LD_PRELOAD=$(LIBRARY) \
		$(BUILD)/bench/bound $(BENCH_EVENTS) '$(BUILD)/bench/out/*/*.oomtrace'

TEST_PROGRAMS += $(BUILD)/bench/pauses
$(BUILD)/bench/pauses: tests/bench/pauses.c include/oomtrace.h $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) $< $(SIM_DRIVER) -ldl -pthread -o $@

.PHONY: bench-pauses
bench-pauses: all $(BUILD)/bench/pauses $(SIM)/libruntime.so
	$(BENCH_PYTHON) tests/bench/pauses.py $(BENCH_EVENTS)

.PHONY: bench-naming
bench-naming: all $(SIM_DRIVER) $(SIM)/libruntime.so
	rm -rf $(BUILD)/bench/naming
	OOMTRACE_DIR=$(BUILD)/bench/naming LD_LIBRARY_PATH=$(SIM) LD_PRELOAD="$(LIBRARY) libruntime.so" \
		$(TEST_ENV)/bin/python tests/bench/naming.py 2>/dev/null

# The bound is lifted, so that the page is made from every event.
.PHONY: bench-html
bench-html: all $(BUILD)/bench/bound
	rm -rf $(BUILD)/bench/html
	OOMTRACE_DIR=$(BUILD)/bench/html OOMTRACE_MAX_SIZE=1G LD_LIBRARY_PATH=$(SIM) LD_PRELOAD=$(LIBRARY) \
		$(BUILD)/bench/bound 10000000 '$(BUILD)/bench/html/*/*.oomtrace' >/dev/null
	$(TEST_ENV)/bin/python tests/bench/html_page.py $(BUILD) $(BUILD)/bench/html

include tests/bench/replay.mk

$(BUILD)/bench/threads: tests/bench/threads.c include/oomtrace.h
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) $< -ldl -pthread -o $@

BENCH_PYTHON = OOMTRACE_BUILD="$$(realpath $(BUILD))" $(TEST_ENV)/bin/python
BENCH_SETS ?= 3
.PHONY: bench-recorder bench-profile bench-whatif bench-symbols
bench-recorder bench-profile bench-whatif bench-symbols: all $(SIM_DRIVER) $(SIM)/libruntime.so \
	$(SIM)/libnvidia-ml.so.1

bench-recorder: $(BUILD)/bench/threads
	$(BENCH_PYTHON) tests/bench/recorder.py $(BENCH_SETS)

bench-profile:
	$(BENCH_PYTHON) tests/bench/step_profile.py $(BENCH_SETS)

bench-whatif:
	$(BENCH_PYTHON) tests/bench/whatif.py 1000000

bench-symbols:
	$(BENCH_PYTHON) tests/bench/saving_symbols.py

.PHONY: bench-fit
bench-fit: all
	$(BENCH_PYTHON) tests/bench/fit.py $(BENCH_JOBS)

# One at a time, even under -j. Left out are bench-bound, bench-pauses and bench-watch, which take
# minutes, and bench-profile, which needs perf.
BENCHMARKS ?= recorder replay ranks warning exports html whatif naming symbols fit
.PHONY: bench
bench:
	@scripts/setup.sh test
	@for name in $(BENCHMARKS); do \
		printf '\n## make bench-%s\n\n' $$name; \
		$(MAKE) -s $(SUBMAKE_FLAGS) bench-$$name || exit; \
	done
