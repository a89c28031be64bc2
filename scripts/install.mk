# Installing and packaging. The library and the commands find each other by ../bin and ../lib, so
# PREFIX is the only choice.

PREFIX ?= /usr/local
LDCONFIG ?= PATH="$$PATH:/sbin" ldconfig

# Neither make nor every shell expands the ~ in PREFIX=~/.local.
with_home = $(if $(filter ~ ~/%,$(firstword $1)),$(HOME)$(subst ^~,,^$1),$1)
TARGET = "$(call with_home,$(DESTDIR))$(call with_home,$(PREFIX))"
REFRESH_LOADER = $(if $(DESTDIR),:,[ "$$(id -u)" != 0 ] || $(LDCONFIG))

# oomtrace-fit's own, in folders that no loader and no Python searches.
DRY_RUN_FILES = $(patsubst $(BUILD)/%,%,$(STAND_IN_LIBRARIES) $(AGENT_FILES))

.PHONY: install uninstall wheel
install: all
	install -D -t $(TARGET)/bin $(REPLAY) $(RUN) $(FIT)
	install -D -t $(TARGET)/lib $(LIBRARY)
	rm -rf $(TARGET)/lib/oomtrace/sim $(TARGET)/lib/oomtrace/python
	for file in $(DRY_RUN_FILES); do install -D -m 644 $(BUILD)/$$file $(TARGET)/$$file || exit; done
	install -t $(TARGET)/lib/oomtrace/sim $(STAND_IN_PROGRAMS)
	install -D -m 644 -t $(TARGET)/include include/oomtrace.h
	install -D -m 644 -t $(TARGET)/share/man/man1 man/*.1
	install -D -m 644 -t $(TARGET)/share/man/man7 man/*.7
	$(REFRESH_LOADER)
	@$(if $(DESTDIR),:,scripts/after-install.sh $(TARGET))

uninstall:
	rm -f $(addprefix $(TARGET)/,$(patsubst $(BUILD)/%,%,$(REPLAY) $(RUN) $(FIT) $(LIBRARY)) include/oomtrace.h \
		$(patsubst man/%,share/man/man1/%,$(wildcard man/*.1)) \
		$(patsubst man/%,share/man/man7/%,$(wildcard man/*.7)))
	rm -rf $(TARGET)/lib/oomtrace/sim $(TARGET)/lib/oomtrace/python
	[ ! -d $(TARGET)/lib/oomtrace ] || rmdir --ignore-fail-on-non-empty $(TARGET)/lib/oomtrace
	$(REFRESH_LOADER)

wheel:
	$(PYTHON) -m pip wheel --no-deps --wheel-dir $(BUILD)/dist .
