# The Python that oomtrace-fit puts into each interpreter of a dry run.

AGENT := $(BUILD)/lib/oomtrace/python
AGENT_FILES := $(patsubst src/fit/python/%,$(AGENT)/%,$(shell find src/fit/python -name '*.py'))
all: $(AGENT_FILES)

$(AGENT)/%.py: src/fit/python/%.py
	install -D -m 644 $< $@
