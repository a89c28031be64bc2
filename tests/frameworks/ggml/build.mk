$(BUILD)/tests/libwider_tensors.so: tests/frameworks/ggml/wider_tensors.c
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC $< -o $@

TEST_PROGRAMS += $(BUILD)/tests/libwider_tensors.so

$(BUILD)/tests/static_llama: tests/frameworks/ggml/static_llama.cpp $(SIM)/libruntime.so
	@mkdir -p $(@D)
	$(CXX) -O1 $< -L$(SIM) -lruntime -Wl,-rpath-link,$(SIM) -o $@

TEST_PROGRAMS += $(BUILD)/tests/static_llama

$(BUILD)/tests/librefused_while_loading.so: tests/frameworks/ggml/refused_while_loading.c
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -DIS_LIBRARY -shared -fPIC $< -o $@

$(BUILD)/tests/refused_while_loading: tests/frameworks/ggml/refused_while_loading.c $(SIM)/libcuda.so.1
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -rdynamic $^ -pthread -ldl -o $@

TEST_PROGRAMS += $(BUILD)/tests/refused_while_loading $(BUILD)/tests/librefused_while_loading.so
