/* llama.cpp throws when it gives up, and often crashes soon after. In a static build nothing else
 * tells of that. So from the first refusal on, the throws of its own binary pass through here. */
#include "record/core/facts.h"
#include "record/events/driver_events.h"
#include "record/events/raised_errors.h"
#include "record/events/refusals.h"
#include "record/feeds/ggml/llama_notes.h"
#include "record/process/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Text comes before the kernels, of which a static build may have a gigabyte. */
enum { MOST_SEARCHED = 32 << 20 };

#define OWN_WORDS "failed to allocate compute pp buffers"

/* They stand for flags. None of them is a secret, as LLAMA_ARG_API_KEY and others may be. */
static const char *const harmless_variables[] = {
    "LLAMA_ARG_MODEL",         "LLAMA_ARG_MODEL_DRAFT",  "LLAMA_ARG_MMPROJ",
    "LLAMA_ARG_CTX_SIZE",      "LLAMA_ARG_BATCH",        "LLAMA_ARG_UBATCH",
    "LLAMA_ARG_N_PARALLEL",    "LLAMA_ARG_FLASH_ATTN",   "LLAMA_ARG_CACHE_TYPE_K",
    "LLAMA_ARG_CACHE_TYPE_V",  "LLAMA_ARG_N_GPU_LAYERS", "LLAMA_ARG_SPLIT_MODE",
    "LLAMA_ARG_CPU_MOE",       "LLAMA_ARG_N_CPU_MOE",    "LLAMA_ARG_KV_OFFLOAD",
    "LLAMA_ARG_NO_KV_OFFLOAD", "LLAMA_ARG_DEVICE",       "LLAMA_ARG_FIT",
};

struct type_info {
    const void *functions;
    const char *name;
};

struct exception {
    const struct {
        void *destructors[2];
        const char *(*what)(const struct exception *exception);
    } * functions;
};

static void (*throw_exception)(void *exception, const struct type_info *type, void *destructor);

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static void on_throw(struct exception *exception, const struct type_info *type, void *destructor) {
    if (refusals_own_is_open() && refusals_latest().memory == MEMORY_DEVICE &&
        strcmp(type->name, "St13runtime_error") == 0) {
        const char *message = exception->functions->what(exception);
        if (starts_with(message, "failed to allocate ") ||
            starts_with(message, "unable to allocate "))
            raised_errors_give_up_describing(llama_describe, NULL);
    }
    throw_exception(exception, type, destructor);
}

struct candidate {
    unsigned to_skip;
    struct dl_phdr_info binary;
};

/* The program itself, whose name is empty here, or a library that is named for llama.cpp. */
static int find_candidate(struct dl_phdr_info *binary, size_t size, void *context) {
    struct candidate *candidate = context;
    const char *name = basename(binary->dlpi_name);
    candidate->binary = *binary;
    return (!*name || strstr(name, "llama")) && candidate->to_skip-- == 0;
}

/* Not memmem: in a program with a sanitizer, that forbids the gaps between its constants. */
static bool contains_own_words(const char *bytes, size_t size) {
    for (size_t at = 0; at + sizeof OWN_WORDS <= size; at++) {
        size_t same = 0;
        while (same < sizeof OWN_WORDS && bytes[at + same] == OWN_WORDS[same])
            same++;
        if (same == sizeof OWN_WORDS)
            return true;
    }
    return false;
}

static bool has_own_words(const struct dl_phdr_info *binary) {
    for (int i = 0; i < binary->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &binary->dlpi_phdr[i];
        if (part->p_type == PT_LOAD && (part->p_flags & (PF_R | PF_W)) == PF_R &&
            contains_own_words((const char *)(binary->dlpi_addr + part->p_vaddr),
                               MIN(part->p_filesz, MOST_SEARCHED)))
            return true;
    }
    return false;
}

/* A slot that is bound lazily does not hold the function yet. */
static void watch(const struct dl_phdr_info *binary, void **slot) {
    throw_exception = ggml_function("__cxa_throw", binary->dlpi_phdr);
    if (throw_exception)
        imports_overwrite(slot, on_throw);
    for (size_t i = 0; i < sizeof harmless_variables / sizeof *harmless_variables; i++) {
        const char *value = getenv(harmless_variables[i]);
        if (value)
            record_fact(harmless_variables[i], value);
    }
}

static void look_for_llama(void) {
    static _Atomic bool has_looked;
    if (atomic_exchange(&has_looked, true))
        return;
    for (unsigned index = 0;; index++) {
        struct candidate candidate = {.to_skip = index};
        if (!dl_iterate_phdr(find_candidate, &candidate))
            return;
        /* The words come first: the rest takes the loader's lock, which another program's refused
         * thread might wait for while it holds a lock of its own. */
        void **slot = has_own_words(&candidate.binary)
                          ? imports_slot(candidate.binary.dlpi_phdr, "__cxa_throw")
                          : NULL;
        if (slot) {
            watch(&candidate.binary, slot);
            return;
        }
    }
}

__attribute__((constructor)) static void await_refusal(void) {
    driver_events_tell_of_refusals(look_for_llama);
}
