# The simulated GPU. Its libraries have a folder of their own, so that no loader finds them unasked.

STAND_INS := $(BUILD)/lib/oomtrace/sim
STAND_IN_LIBRARIES := $(addprefix $(STAND_INS)/,libcuda.so.1 libruntime.so libnvidia-ml.so.1)
all: $(STAND_IN_LIBRARIES)

simulator_objects = $(patsubst %,$(BUILD)/obj/simulator/%.o,$(filter $1,$(SOURCES)))

# Each function keeps a frame of its own, since a report names the call that the program made.
$(BUILD)/obj/simulator/%.o: % Makefile | have-headers
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) -O1 -Isrc $(CUDA_FLAGS) $(UTHASH_FLAGS) -fPIC -MMD -MP \
		-c $< -o $@

$(STAND_INS)/libcuda.so.1: $(call simulator_objects,src/sim/notes.c src/sim/driver/%)
$(STAND_INS)/libcuda.so.1: private STAND_IN_FLAGS = -Wl,-Bsymbolic
$(STAND_INS)/libruntime.so: \
	$(call simulator_objects,src/sim/notes.c src/sim/runtime/% src/sim/libraries/%)
$(STAND_INS)/libnvidia-ml.so.1: $(call simulator_objects,src/sim/nvml/%) $(STAND_INS)/libcuda.so.1
$(STAND_IN_LIBRARIES):
	@mkdir -p $(@D)
	$(CC) -shared $(LDFLAGS) $(STAND_IN_FLAGS) -Wl,-soname,$(@F) $^ -ldl -pthread -o $@

-include $(patsubst %.o,%.d,$(call simulator_objects,src/sim/%))
