.PHONY: ground-truth
ground-truth:
	@scripts/setup.sh test
	@scripts/setup.sh jobs
	@$(MAKE) -s $(SUBMAKE_FLAGS) all
	@OOMTRACE_BUILD="$$(realpath $(BUILD))" PYTHONPATH=tests:tests/support \
		$(TEST_ENV)/bin/python -m ground_truth.table $(GROUND_TRUTH_FLAGS)
