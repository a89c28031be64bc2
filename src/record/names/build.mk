# The library carries these files as text.
NAMES_FILES := $(sort $(wildcard src/record/names/*.py))
NAMES_OBJECTS := $(foreach kind,recorder tsan,$(BUILD)/obj/$(kind)/src/record/names/names_source.S.o)
$(NAMES_OBJECTS): $(NAMES_FILES)
$(NAMES_OBJECTS): private RECORDER_FLAGS += \
	-DNAMES_MODULES='$(filter-out loader,$(basename $(notdir $(NAMES_FILES))))'
