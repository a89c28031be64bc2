# oomtrace-run carries this file as text.
$(BUILD)/obj/analyser/src/check/probes.c.o: src/check/probe.py
