# Installing and packaging. The library and the commands find each other by ../bin and ../lib, so
# PREFIX is the only choice.

PREFIX ?= /usr/local
LDCONFIG ?= PATH="$$PATH:/sbin" ldconfig

# Neither make nor every shell expands the ~ in PREFIX=~/.local.
with_home = $(if $(filter ~ ~/%,$(firstword $1)),$(HOME)$(subst ^~,,^$1),$1)
TARGET = "$(call with_home,$(DESTDIR))$(call with_home,$(PREFIX))"
REFRESH_LOADER = $(if $(DESTDIR),:,[ "$$(id -u)" != 0 ] || $(LDCONFIG))

.PHONY: install uninstall wheel
install: all
	install -D -t $(TARGET)/bin $(REPLAY) $(RUN)
	install -D -t $(TARGET)/lib $(LIBRARY)
	install -D -m 644 -t $(TARGET)/include include/oomtrace.h
	install -D -m 644 -t $(TARGET)/share/man/man1 man/*.1
	install -D -m 644 -t $(TARGET)/share/man/man7 man/*.7
	$(REFRESH_LOADER)
	@$(if $(DESTDIR),:,scripts/after-install.sh $(TARGET))

uninstall:
	rm -f $(addprefix $(TARGET)/,$(patsubst $(BUILD)/%,%,$(REPLAY) $(RUN) $(LIBRARY)) include/oomtrace.h \
		$(patsubst man/%,share/man/man1/%,$(wildcard man/*.1)) \
		$(patsubst man/%,share/man/man7/%,$(wildcard man/*.7)))
	$(REFRESH_LOADER)

wheel:
	$(PYTHON) -m pip wheel --no-deps --wheel-dir $(BUILD)/dist .
