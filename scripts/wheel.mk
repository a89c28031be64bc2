# Installs into STAGE with the compiler and the libraries of TOOLCHAIN, and the header in UTHASH.
# wheel_hook.py runs this.

export PKG_CONFIG_LIBDIR := $(TOOLCHAIN)/lib/pkgconfig

# An RPATH, unlike a RUNPATH, wins over the other GLib that a user's LD_LIBRARY_PATH may hold. The
# library's serves only its dlopen of libunwind.
.PHONY: stage
stage:
	rm -rf $(STAGE)
	$(MAKE) install DESTDIR=$(STAGE) PREFIX= BUILD=build/wheel CC=x86_64-conda-linux-gnu-gcc \
		CFLAGS="-O2 -Werror=implicit-function-declaration" LDFLAGS="-s -Wl,--as-needed" \
		CPPFLAGS="-idirafter $(TOOLCHAIN)/include -include scripts/old_glibc.h" \
		CUDA_INCLUDE=$(TOOLCHAIN)/targets/x86_64-linux/include UTHASH_INCLUDE=$(UTHASH)
	patchelf --force-rpath --set-rpath '$$ORIGIN/../lib/oomtrace' $(STAGE)/bin/* $(STAGE)/lib/*.so
	patchelf --force-rpath --set-rpath '$$ORIGIN' $(STAGE)/lib/oomtrace/sim/*
