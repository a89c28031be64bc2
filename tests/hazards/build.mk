# Programs that put the recorder in awkward places, and builds under the sanitizers.

HAZARDS := $(BUILD)/hazards
HAZARD_LINK = $(CC) $(PROGRAM_FLAGS) $(filter-out %.h,$^) $(HAZARD_FLAGS) -ldl -pthread -o $@
HAZARD_LIBRARY = -shared -fPIC -Wl,-soname,$(@F)

$(HAZARDS)/%: tests/hazards/%.c tests/hazards/gpu.h
	@mkdir -p $(@D)
	$(HAZARD_LINK)

$(HAZARDS)/lib%.so: tests/hazards/%.c tests/hazards/gpu.h
	@mkdir -p $(@D)
	$(HAZARD_LINK) $(HAZARD_LIBRARY)

# The rest must start without the driver in their global scope.
HAZARDS_WITH_DRIVER := $(addprefix $(HAZARDS)/,descriptors forks look_ups liblook_ups.so \
	loader_errors routes libc10_cuda_renamed.so libfirst.so libsecond.so libendings.so \
	libthird.so look_alikes abandoned libstruck.so)
$(HAZARDS_WITH_DRIVER): $(SIM_DRIVER)

$(HAZARDS)/libc10_cuda_renamed.so: $(HAZARDS)/libc10_renamed.so
$(HAZARDS)/forks: private HAZARD_FLAGS = -rdynamic
# Its dlsym has to end in a tail call.
$(HAZARDS)/libother_preload.so: private HAZARD_FLAGS = -O2 -Wl,-Bsymbolic

# Both ask for one address, and have the same code but for the size of a frame.
$(HAZARDS)/libfirst.so: private HAZARD_FLAGS = -DNAME=first -DFRAME_BYTES=256
$(HAZARDS)/libsecond.so: private HAZARD_FLAGS = -DNAME=second -DFRAME_BYTES=1024
# This one differs from the first only in a name.
$(HAZARDS)/libthird.so: private HAZARD_FLAGS = -DNAME=third -DFRAME_BYTES=256
$(addprefix $(HAZARDS)/,libfirst.so libsecond.so libthird.so): tests/hazards/plugin.c \
		tests/hazards/gpu.h
	@mkdir -p $(@D)
	$(HAZARD_LINK) $(HAZARD_LIBRARY) -Wl,-Ttext-segment=0x200000000000

$(HAZARDS)/thin/libcuda.so.1: tests/hazards/thin_driver.c
$(HAZARDS)/bindings/libtorch_python.so: tests/hazards/torch_python.c
$(addprefix $(HAZARDS)/,thin/libcuda.so.1 bindings/libtorch_python.so):
	@mkdir -p $(@D)
	$(HAZARD_LINK) $(HAZARD_LIBRARY) -Wl,-Bsymbolic

$(HAZARDS)/libendings.so: tests/hazards/endings.cpp tests/hazards/gpu.h
	@mkdir -p $(@D)
	$(CXX) $(WARNINGS) -O1 -g $(CUDA_FLAGS) $(HAZARD_LIBRARY) $(filter-out %.h,$^) -pthread -o $@

FUZZ_CC ?= clang
FUZZ_FLAGS = $(BASE_FLAGS) -O1 -g $(SANITIZE) $(ANALYSER_FLAGS)
FUZZ_OBJECTS := $(ANALYSER_SOURCES:%=$(BUILD)/obj/fuzz/%.o)
$(BUILD)/obj/fuzz/%.o: % Makefile | have-headers
	@mkdir -p $(@D)
	$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -Dmain=replay_main -MMD -MP -c $< -o $@

$(HAZARDS)/fuzz: tests/hazards/fuzz.c $(FUZZ_OBJECTS)
	@mkdir -p $(@D)
	$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer $^ -Wl,--wrap=g_mapped_file_get_bytes \
		$(ANALYSER_LIBS) -o $@

TSAN_OBJECTS := $(RECORDER_SOURCES:%=$(BUILD)/obj/tsan/%.o)
$(BUILD)/obj/tsan/%.o: % Makefile | have-headers
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) -O1 -g -fsanitize=thread $(RECORDER_FLAGS) -MMD -MP -c $< -o $@

$(HAZARDS)/liboomtrace_tsan.so: $(TSAN_OBJECTS) tests/hazards/tsan.map
	@mkdir -p $(@D)
	$(CC) -fsanitize=thread $(HAZARD_LIBRARY) -Wl,--version-script=tests/hazards/tsan.map \
		$(TSAN_OBJECTS) -ldl -pthread -o $@

$(HAZARDS)/races: private HAZARD_FLAGS = -fsanitize=thread -Wl,--no-as-needed \
	$(HAZARDS)/libc10_renamed.so $(SIM_DRIVER)
$(HAZARDS)/races: $(HAZARDS)/liboomtrace_tsan.so | $(HAZARDS)/libc10_renamed.so $(SIM_DRIVER)

-include $(FUZZ_OBJECTS:.o=.d) $(TSAN_OBJECTS:.o=.d)

TEST_PROGRAMS += $(HAZARDS_WITH_DRIVER) $(addprefix $(HAZARDS)/,cancelled interrupted times \
	first_cancel \
	host reloads libother_preload.so libsharing_layer.so libdawdling.so libfaults.so thin/libcuda.so.1 \
	bindings/libtorch_python.so fuzz races)
