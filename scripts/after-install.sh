#!/bin/sh
# Says how to preload the library that was just installed under the prefix $1.
library=$(realpath "$1/lib/liboomtrace.so")
found=$(LD_PRELOAD=liboomtrace.so grep -m 1 -o '/.*/liboomtrace.so$' /proc/self/maps 2>/dev/null)

if [ "$found" = "$library" ]; then
    echo "==> Installed. Use it with: LD_PRELOAD=liboomtrace.so python main.py"
    exit
fi
echo "==> Installed. Use it with: $1/bin/oomtrace-run -- python main.py"
echo "    LD_PRELOAD=liboomtrace.so finds ${found:-nothing} as yet. For it to find this copy, either"
echo "      add $(dirname "$library") to LD_LIBRARY_PATH, or"
echo "      as root, put that folder in /etc/ld.so.conf.d/oomtrace.conf and run ldconfig."
