#include "record/core/origin.h"

#include "record/core/intern.h"
#include "record/core/labels.h"
#include "record/process/notice.h"
#include "record/process/thread_id.h"

#include <string.h>
#include <sys/param.h>

/* Compaction drops no pool, and a program that names one per request must not fill the trace. */
enum { MAX_POOLS = 256 };

static void begin_pool(const char *framework, const char *name) {
    struct encoder *fields = intern_begin(RECORD_POOL);
    encode_string(fields, framework);
    encode_label(fields, name);
}

static RARE_PATH uint32_t define_pool(const char *framework, const char *name) {
    static bool has_warned;
    begin_pool(framework, name);
    if (*name && session_definition_count(RECORD_POOL) >= MAX_POOLS && !intern_is_known()) {
        if (!has_warned)
            notice("the program has named %d pools. Further ones count as one, with no name.",
                   MAX_POOLS);
        has_warned = true;
        begin_pool(framework, "");
    }
    return intern_end(NULL);
}

/* A name is remembered as it was given, since masking it is slow. */
static SIDE_PATH uint32_t intern_pool(const char *framework, const char *name) {
    enum { BEFORE_NAME = 2 };
    static uint64_t words[BEFORE_NAME + MAX_LABEL_READ / sizeof(uint64_t)] = {KEY_POOL_NAME};
    size_t length = strnlen(name, MAX_LABEL_READ);
    size_t count = BEFORE_NAME + howmany(length, sizeof *words);
    words[count - 1] = 0;
    words[1] = (uintptr_t)framework;
    memcpy(words + BEFORE_NAME, name, length);
    struct memo_key key = memo_key_of(words, count);
    return intern_recall(&key) ?: intern_remember(&key, define_pool(framework, name));
}

static SIDE_PATH uint32_t look_up_origin(const char *framework, uint32_t named_pool, int device,
                                         uint64_t stream) {
    bool has_device = device >= 0 && device < TRACE_MAX_DEVICES;
    uint32_t pool = framework && !named_pool ? intern_pool(framework, "") : named_pool;
    return intern_numbers(NUMBERS(RECORD_ORIGIN, (uint64_t)thread_id(),
                                  has_device ? (uint64_t)device + 1 : 0, stream + 1, pool));
}

uint32_t intern_origin(struct pool_id pool, int device, uint64_t stream) {
    /* A block has a stream and its free has none, so they take turns. */
    static __thread struct {
        const char *framework;
        uint64_t stream;
        int device;
        uint32_t named_pool, generation, number;
    } latest[2];
    __auto_type known = &latest[stream == TRACE_NO_STREAM];
    uint32_t named_pool = pool.name ? intern_pool(pool.framework, pool.name) : 0;
    uint32_t generation = session_generation();
    if (!known->number || known->stream != stream || known->device != device ||
        known->framework != pool.framework || known->named_pool != named_pool ||
        known->generation != generation)
        *known = (__typeof__(*known)){
            pool.framework, stream,     device,
            named_pool,     generation, look_up_origin(pool.framework, named_pool, device, stream)};
    return known->number;
}

struct encoder *begin_event(struct pool_id pool, int device, uint64_t stream) {
    uint32_t origin = intern_origin(pool, device, stream);
    struct encoder *fields = session_fields();
    encode_number(fields, origin);
    return fields;
}
