# The simulated GPU. Its libraries have a folder of their own, so that no loader finds them unasked.

STAND_INS := $(BUILD)/lib/oomtrace/sim
STAND_IN_LIBRARIES := $(addprefix $(STAND_INS)/,libcuda.so.1 libcuda.so libruntime.so \
	libnvidia-ml.so.1)
STAND_IN_PROGRAMS := $(STAND_INS)/nvidia-smi
all: $(STAND_IN_LIBRARIES) $(STAND_IN_PROGRAMS)

simulator_objects = $(patsubst %,$(BUILD)/obj/simulator/%.o,$(filter $1,$(SOURCES)))

# Each function keeps a frame of its own, since a report names the call that the program made.
SIMULATOR_CC = $(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) -O1 -Isrc $(CUDA_FLAGS) $(UTHASH_FLAGS) \
	-fPIC
$(BUILD)/obj/simulator/%.o: % Makefile | have-headers
	@mkdir -p $(@D)
	$(SIMULATOR_CC) -MMD -MP -c $< -o $@

# A stub for each function in one of CUDA's headers: see src/sim/unmodelled.h. The one that needs no
# driver is left to NVIDIA's runtime.
UNMODELLED := $(BUILD)/obj/simulator/unmodelled
$(UNMODELLED)/%.o: src/sim/list_functions.sed src/sim/unmodelled.h | have-headers
	@mkdir -p $(@D)
	sed -n -E -f $< $(CUDA_INCLUDE)/$*.h >$(@:.o=.names)
	sort -u $(@:.o=.names) | grep -vx cudaCreateChannelDesc | sed 's/.*/UNMODELLED(&)/' >$(@:.o=.c)
	$(SIMULATOR_CC) -g0 -include sim/unmodelled.h -c $(@:.o=.c) -o $@

STAND_INS_SHARE := $(call simulator_objects,$(wildcard src/sim/*.c))
$(STAND_INS)/libcuda.so.1: $(STAND_INS_SHARE) $(call simulator_objects,src/sim/driver/%) \
	$(UNMODELLED)/cuda.o
$(STAND_INS)/libcuda.so.1: private STAND_IN_FLAGS = -Wl,-Bsymbolic
$(STAND_INS)/libruntime.so: $(STAND_INS_SHARE) src/sim/runtime/versions.map \
	$(call simulator_objects,src/sim/runtime/% src/sim/libraries/%) $(UNMODELLED)/cuda_runtime_api.o
$(STAND_INS)/libruntime.so: private STAND_IN_FLAGS = -Wl,--version-script=src/sim/runtime/versions.map
$(STAND_INS)/libnvidia-ml.so.1: $(call simulator_objects,src/sim/nvml/%) $(STAND_INS)/libcuda.so.1
# Some programs load the driver by its short name. A wheel cannot hold a link, and a copy would be a
# second driver, so this is an empty library that needs the driver.
$(STAND_INS)/libcuda.so: $(STAND_INS)/libcuda.so.1
$(STAND_INS)/libcuda.so: private STAND_IN_FLAGS = -Wl,--no-as-needed
$(STAND_IN_LIBRARIES):
	@mkdir -p $(@D) && rm -f $@
	$(CC) -shared $(LDFLAGS) $(STAND_IN_FLAGS) -Wl,-soname,$(@F) $(filter-out %.map,$^) -ldl -pthread -o $@

$(STAND_INS)/nvidia-smi: $(call simulator_objects,src/sim/smi/%) $(STAND_INS)/libnvidia-ml.so.1
	$(CC) $(LDFLAGS) $^ -Wl,-rpath-link,$(@D) -o $@

-include $(patsubst %.o,%.d,$(call simulator_objects,src/sim/%))
