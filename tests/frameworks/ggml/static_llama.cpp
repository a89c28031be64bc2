// Stands in for a static build of llama.cpp, which conda-forge lacks: the same functions on the
// stack, the same errors, and the same crash. Its argument is the message for a refusal.
#include <csignal>
#include <cstdio>
#include <stdexcept>

extern "C" int cudaMalloc(void **address, size_t bytes);

extern "C" __attribute__((noinline)) bool ggml_backend_buft_alloc_buffer_of(size_t bytes) {
    void *address = nullptr;
    return cudaMalloc(&address, bytes) == 0;
}

struct llama_model {
    static void load_tensors(const char *message);
};

__attribute__((noinline)) void llama_model::load_tensors(const char *message) {
    if (!ggml_backend_buft_alloc_buffer_of(size_t{64} << 30))
        throw std::runtime_error(message);
    throw std::runtime_error("failed to allocate compute pp buffers");
}

int main(int, char **arguments) {
    try {
        llama_model::load_tensors(arguments[1]);
    } catch (const std::exception &error) {
        std::fprintf(stderr, "caught: %s\n", error.what());
    }
    return std::raise(SIGSEGV);
}
