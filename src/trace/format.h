/* The layout that docs/internals/trace-format.md describes. Every number here is permanent. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TRACE_MAGIC "OOMTRACE"
#define TRACE_SUFFIX ".oomtrace"
#define LOCAL_TRACE_PREFIX "oomtrace-" /* of one that is recorded away from its run's folder */

enum {
    TRACE_VERSION = 1,
    TRACE_MAX_DEVICES = 1024,
    TRACE_MAX_RANK = 64,
    TRACE_MAX_FRAMES = 256,
    TRACE_MAX_LISTED = 64,
    TRACE_MAX_FACT_FIELDS = 48,
    TRACE_OTHER_DTYPE = 255,
    TRACE_HISTORY_POINTS = 48,
    TRACE_MIN_HEADER_SIZE = 64,
    TRACE_NO_DEVICE = -1,
    TRACE_ON_HOST = -2,
    TRACE_STATUS_OUT_OF_MEMORY = 2,
    TRACE_STATUS_NOT_READY = 600,
};

#define TRACE_NO_STREAM UINT64_MAX
#define TRACE_UNSTATED_LIMIT UINT64_MAX /* a pool has reached one, and does not say its size */

/* A pool's framework, which is the key of the analyser's table. */
#define TRACE_FRAMEWORK_TORCH "torch"
#define TRACE_FRAMEWORK_GGML "ggml"
#define TRACE_FRAMEWORK_XLA "xla"
#define TRACE_FRAMEWORK_CUPY "cupy"
#define TRACE_FRAMEWORK_ONNXRUNTIME "onnxruntime"
#define TRACE_FRAMEWORK_OWN "own"

enum trace_ending { ENDING_NONE = 0, ENDING_EXITED = 1, ENDING_ABORTED = 2, ENDING_KILLED = 3 };

/* The ending lives here, not in a record, so that _exit can note it without taking a lock. */
struct trace_header {
    char magic[8];
    uint32_t version;
    uint32_t header_size;
    uint64_t length; /* header and whole records; raised only after a record is complete */
    uint64_t start_realtime_ns;
    uint64_t start_monotonic_ns;
    uint64_t ended_us;
    uint32_t pid;
    uint32_t ending;
    uint32_t exit_status;     /* or the signal, for ENDING_KILLED */
    uint32_t stop_errno;      /* why the recorder gave up, or 0 */
    uint32_t oom_kills_after; /* 1 + the kernel's count once the process was gone, or 0 */
    uint32_t compactions;     /* thinnings count too */
    uint64_t fresh_from;      /* records from here on use no earlier definition but pools; or 0 */
    uint64_t loose_from;      /* records from here on may yet be thinned; or 0 */
    uint64_t rewrites;        /* rises with each step of a thinning */
};
_Static_assert(sizeof(struct trace_header) == 96, "the header's layout is permanent");

enum trace_type {
    /* Definitions. Those of one type are numbered from 1 in file order; 0 means none. */
    RECORD_FACT = 1,
    RECORD_ORIGIN = 2,
    RECORD_SHAPE = 3,
    RECORD_PYTHON_CODE = 4,
    RECORD_PYTHON_STACK = 5,
    RECORD_BINARY = 6,
    RECORD_NATIVE_STACK = 7,
    RECORD_DEVICE = 8,
    RECORD_POOL = 9, /* a pool keeps its one number, even through compaction */
    RECORD_DEFINITION_END,
    /* Events. */
    RECORD_CALL = 32,
    RECORD_RETURN = 33,
    RECORD_BLOCK = 34,
    RECORD_BLOCK_FREE = 35,
    RECORD_POOL_OOM = 36,
    RECORD_OUTCOME = 37,
    RECORD_FREE_MEMORY = 38,
    RECORD_DRIVER_POOLS = 39,
    RECORD_LISTING = 40,
    RECORD_HOST = 41,
    RECORD_ERROR = 42,
    RECORD_LABEL = 43,
    RECORD_PHASE = 44,
    RECORD_DROPPED = 45,
    RECORD_HISTORY = 46,
    RECORD_NAMING_START = 47,
    RECORD_NAME = 48,
    RECORD_NAMING_END = 49,
    RECORD_PRIVATE_SEGMENT = 50,
    RECORD_ALLOCATOR = 51,
    RECORD_PROGRAM_FACT = 52,
    RECORD_GAP = 127, /* holds nothing */
};

/* The numbers of the definitions that say where an event happened, and for which tensor. */
struct trace_site {
    uint32_t shape, python_stack, native_stack;
};

enum trace_name_flag {
    NAME_IS_PARTIAL = 1, /* what has the name is a view of only part of the storage */
    NAME_THROUGH_GRAPH = 2,
    NAME_THROUGH_TRACEBACK = 4,
    NAME_IN_CYCLE = 8,
    NAME_IS_UNUSED = 16,    /* only variables that the running code will not read hold it */
    NAME_IS_SLIVER = 32,    /* the views that are left show a small part of it */
    NAME_IS_UNTRAINED = 64, /* it serves only gradients that no optimizer takes */
};

/* A name's texts, in order. */
enum trace_name_text {
    NAME_ROLE,
    NAME_DTYPE,
    NAME_NAME,
    NAME_ALIAS,
    NAME_MODULE,
    NAME_HOLDER,
    NAME_SCOPE,
    NAME_SAVED_BY,
    NAME_TEXT_COUNT,
};

/* X(name, number, the driver's function). */
#define TRACE_APIS(X)                                                                              \
    X(API_MEM_ALLOC, 1, "cuMemAlloc")                                                              \
    X(API_MEM_FREE, 2, "cuMemFree")                                                                \
    X(API_MEM_ALLOC_HOST, 3, "cuMemAllocHost")                                                     \
    X(API_MEM_HOST_ALLOC, 4, "cuMemHostAlloc")                                                     \
    X(API_MEM_FREE_HOST, 5, "cuMemFreeHost")                                                       \
    X(API_MEM_CREATE, 6, "cuMemCreate")                                                            \
    X(API_MEM_RELEASE, 7, "cuMemRelease")                                                          \
    X(API_MEM_RETAIN, 8, "cuMemRetainAllocationHandle")                                            \
    X(API_MEM_MAP, 9, "cuMemMap")                                                                  \
    X(API_MEM_UNMAP, 10, "cuMemUnmap")                                                             \
    X(API_MEM_SET_ACCESS, 11, "cuMemSetAccess")                                                    \
    X(API_MEM_ADDRESS_RESERVE, 12, "cuMemAddressReserve")                                          \
    X(API_MEM_ADDRESS_FREE, 13, "cuMemAddressFree")                                                \
    X(API_MEM_ALLOC_PITCH, 14, "cuMemAllocPitch")                                                  \
    X(API_MEM_ALLOC_MANAGED, 15, "cuMemAllocManaged")                                              \
    X(API_MEM_ALLOC_ASYNC, 16, "cuMemAllocAsync")                                                  \
    X(API_MEM_FREE_ASYNC, 17, "cuMemFreeAsync")                                                    \
    X(API_HOST_REGISTER, 18, "cuMemHostRegister")                                                  \
    X(API_HOST_UNREGISTER, 19, "cuMemHostUnregister")                                              \
    X(API_ARRAY_CREATE, 20, "cuArrayCreate")                                                       \
    X(API_ARRAY_DESTROY, 21, "cuArrayDestroy")                                                     \
    X(API_MEM_IMPORT, 22, "cuMemImportFromShareableHandle")                                        \
    X(API_CONTEXT_CREATE, 23, "cuCtxCreate")                                                       \
    X(API_CONTEXT_DESTROY, 24, "cuCtxDestroy")

#define API_NUMBER(name, number, function) name = (number),
enum trace_api { TRACE_APIS(API_NUMBER) };

enum trace_memory {
    MEMORY_NONE = 0,
    MEMORY_DEVICE = 1,
    MEMORY_PINNED = 2,
    MEMORY_ADDRESSES = 3,
    MEMORY_MANAGED = 4,
    MEMORY_GRAPH = 5, /* asked for under capture, and taken only when the graph runs */
};

enum trace_outcome { OUTCOME_RECOVERED = 1, OUTCOME_RAISED = 2 };

/* An error record's text is the function that failed, or else words from an exception. */
enum trace_error_source {
    ERROR_FROM_CALL = 0,
    ERROR_FROM_PYTORCH = 1,  /* which passes on what CUDA has told it */
    ERROR_FROM_UNCAUGHT = 2, /* which may be about a pool of the program's own */
};

/* Named after the first CPython release to use each encoding. */
enum trace_line_table { LINES_3_8 = 1, LINES_3_10 = 2, LINES_3_11 = 3 };

/* A refusal from long before a bad ending is more likely one that the program worked around. */
#define TRACE_BLAME_WINDOW_US (60ULL * 1000 * 1000)

/* A pid alone comes again, after exec and in each container. */
static inline bool trace_is_same_process(const struct trace_header *one,
                                         const struct trace_header *other) {
    return one->pid == other->pid && one->start_realtime_ns == other->start_realtime_ns;
}

/* A process that has no ending on record has ended neither well nor badly. */
static inline bool trace_ended_well(const struct trace_header *header) {
    return header->ending == ENDING_EXITED && header->exit_status == 0;
}

static inline bool trace_ended_badly(const struct trace_header *header) {
    return header->ending == ENDING_ABORTED || header->ending == ENDING_KILLED ||
           (header->ending == ENDING_EXITED && header->exit_status != 0);
}

static inline bool trace_within_blame_window(uint64_t refused_us, uint64_t ended_us) {
    return ended_us <= refused_us + TRACE_BLAME_WINDOW_US;
}
