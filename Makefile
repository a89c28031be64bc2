# `make` only builds. demo, test and lint first install what they lack, and say so.

VERSION := 0.1.0
BUILD := build
CFLAGS ?= -O2 -g

# Downloads are kept outside the checkout.
export OOMTRACE_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/oomtrace
CUDA_WHEELS := $(OOMTRACE_CACHE)/cuda/nvidia/cu13
CUDA_INCLUDE ?= $(shell scripts/find-cuda-headers.sh)
# For a uthash.h that the compiler does not find by itself.
UTHASH_INCLUDE ?=

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wno-unused-parameter $(WERROR)
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE $(WARNINGS)
HEADER_FLAGS = $(addprefix -isystem ,$(filter-out /usr/include,$1))
CUDA_FLAGS = $(call HEADER_FLAGS,$(CUDA_INCLUDE))
UTHASH_FLAGS = $(call HEADER_FLAGS,$(UTHASH_INCLUDE))
# LTO keeps a block's path short: see src/record/process/paths.h. `make LTO=` does without.
LTO ?= -flto
# Exceptions pass through the hooks, so unwind tables are not optional. Cleanups for them would link
# libgcc_s.
RECORDER_FLAGS = -Isrc $(CUDA_FLAGS) $(UTHASH_FLAGS) -fPIC -fvisibility=hidden \
	-ftls-model=initial-exec -fasynchronous-unwind-tables -fno-exceptions -fno-plt
ANALYSER_PACKAGES := glib-2.0 json-c libdw
ANALYSER_FLAGS = -Isrc -DOOMTRACE_VERSION='"$(VERSION)"' \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(ANALYSER_PACKAGES)))
ANALYSER_LIBS = $(shell pkg-config --libs $(ANALYSER_PACKAGES)) -l:libstdc++.so.6

SOURCES := $(sort $(shell find src -name '*.[cS]'))
RECORDER_SOURCES := $(filter-out src/trace/reader.c, \
	$(filter src/record/% src/secrets/% src/system/% src/trace/%,$(SOURCES)))
RUN_SOURCES := $(filter src/cli/run/%,$(SOURCES))
FIT_SOURCES := $(filter src/fit/% src/cli/fit/%,$(SOURCES))
ANALYSER_SOURCES := $(filter-out src/record/% src/sim/% $(RUN_SOURCES) $(FIT_SOURCES),$(SOURCES))
RECORDER_OBJECTS := $(RECORDER_SOURCES:%=$(BUILD)/obj/recorder/%.o)
ANALYSER_OBJECTS := $(ANALYSER_SOURCES:%=$(BUILD)/obj/analyser/%.o)

LIBRARY := $(BUILD)/lib/liboomtrace.so
REPLAY := $(BUILD)/bin/oomtrace-replay
RUN := $(BUILD)/bin/oomtrace-run
FIT := $(BUILD)/bin/oomtrace-fit

.PHONY: all deps demo test test-long lint format clean have-headers
.DELETE_ON_ERROR:

all: $(LIBRARY) $(REPLAY) $(RUN) $(FIT)

# Checked once, since under `sudo make install` the user's cache is out of sight.
have-headers: $(BUILD)/obj/have-headers
$(BUILD)/obj/have-headers:
	@test -n "$(CUDA_INCLUDE)" && pkg-config --exists $(ANALYSER_PACKAGES) || \
		{ echo "The CUDA headers or a library are missing. 'make deps' installs them." >&2; exit 1; }
	@$(CC) $(CPPFLAGS) $(UTHASH_FLAGS) -E -dM -include uthash.h -xc /dev/null 2>/dev/null | \
		grep -q HASH_NONFATAL_OOM || { echo "uthash.h 2.1 or later is missing. 'make deps'" \
		"installs it, or name its folder in UTHASH_INCLUDE." >&2; exit 1; }
	@mkdir -p $(@D) && touch $@

$(BUILD)/obj/recorder/%.o: % Makefile | have-headers
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(RECORDER_FLAGS) $(LTO) -MMD -MP -c $< -o $@

$(BUILD)/obj/analyser/%.o: % Makefile | have-headers
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(ANALYSER_FLAGS) -MMD -MP -c $< -o $@

# -z now keeps the loader out of hooks. Before glibc 2.34, dl and pthread are separate libraries.
$(LIBRARY): $(RECORDER_OBJECTS) src/record/exports.map
	@mkdir -p $(@D)
	$(CC) -shared $(CFLAGS) $(if $(LTO),$(LTO) --param=lto-partitions=1) $(LDFLAGS) \
		-Wl,-z,defs,-z,now,-z,nodelete,-soname,$(@F) \
		-Wl,--version-script=src/record/exports.map $(RECORDER_OBJECTS) \
		-Wl,--as-needed -ldl -pthread -o $@

RUN_OBJECTS := $(RUN_SOURCES:%=$(BUILD)/obj/analyser/%.o)
FIT_OBJECTS := $(FIT_SOURCES:%=$(BUILD)/obj/analyser/%.o)
SHARED_OBJECTS := $(filter-out $(BUILD)/obj/analyser/src/cli/replay/%,$(ANALYSER_OBJECTS))
$(REPLAY): $(ANALYSER_OBJECTS)
$(RUN): $(SHARED_OBJECTS) $(RUN_OBJECTS)
$(FIT): $(SHARED_OBJECTS) $(FIT_OBJECTS)
$(REPLAY) $(RUN) $(FIT):
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) $^ $(ANALYSER_LIBS) -ldl -lrt -o $@

-include $(RECORDER_OBJECTS:.o=.d) $(ANALYSER_OBJECTS:.o=.d) $(RUN_OBJECTS:.o=.d) $(FIT_OBJECTS:.o=.d)
include $(sort $(shell find src -name build.mk)) tests/build.mk $(wildcard docs/build.mk) scripts/install.mk

# Each second make sees what the set-up has just installed.
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

deps:
	@scripts/setup.sh build

demo: deps
	@$(MAKE) -s $(SUBMAKE_FLAGS) all demo-programs
	@scripts/demo.sh $(BUILD)

PYTEST = OOMTRACE_BUILD="$$(realpath $(BUILD))" $(TEST_ENV)/bin/python -m pytest

test:
	@scripts/setup.sh test
	@$(MAKE) -s $(SUBMAKE_FLAGS) all test-programs
	$(BUILD)/tests/unit
	$(PYTEST) -n auto --dist loadfile $(PYTEST_FLAGS)

test-long:
	@scripts/setup.sh test
	@scripts/setup.sh jobs
	@$(MAKE) -s $(SUBMAKE_FLAGS) all test-programs
	$(PYTEST) -m long $(PYTEST_FLAGS)

lint:
	@scripts/setup.sh lint
	@$(MAKE) -s $(SUBMAKE_FLAGS) lint-all

format:
	@scripts/setup.sh lint
	$(CLANG)/bin/clang-format -i $(C_FILES)
	$(TOOLS)/bin/ruff format
	$(WEB)/bin/biome check --write

clean:
	rm -rf $(BUILD)

TOOLS := $(OOMTRACE_CACHE)/tools
CLANG := $(OOMTRACE_CACHE)/clang
WEB := $(OOMTRACE_CACHE)/web
C_FILES = $(filter-out tests/fixtures/%, \
	$(shell find src include tests demo scripts -name '*.[ch]' -o -name '*.cpp' -o -name '*.cu'))
TIDY_TARGETS = $(addprefix tidy/,$(filter %.c,$(C_FILES)))

.PHONY: lint-all lint-format lint-python lint-shell lint-web
lint-all: lint-format lint-python lint-shell lint-web $(TIDY_TARGETS)

lint-format:
	$(CLANG)/bin/clang-format --dry-run --Werror $(C_FILES)

lint-python:
	$(TOOLS)/bin/ruff check
	$(TOOLS)/bin/ruff format --check
	$(TOOLS)/bin/mypy

lint-shell:
	shellcheck .ci/run scripts/*.sh scripts/frameworks/*.sh

lint-web:
	$(WEB)/bin/biome ci --error-on-warnings
	$(WEB)/bin/node $(WEB)/lib/node_modules/typescript/bin/tsc --project src/output/html

# The analyser spends most of its time on the few functions whose paths it can never exhaust.
TIDY_NODES ?= 50000
tidy/%:
	@out=$$($(CLANG)/bin/clang-tidy --quiet $* -- $(BASE_FLAGS) $(ANALYSER_FLAGS) -Itests -Iinclude \
		-isystem $(CUDA_WHEELS)/include --sysroot=/ --target=x86_64-linux-gnu \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES) 2>&1) || { echo "$$out"; exit 1; }
