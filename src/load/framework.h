/* What the analyser asks of a framework. The rows are in src/frameworks, and nothing beneath that
 * folder knows one by name. A row may leave any member but its key, name and first words NULL. */
#pragma once

#include "symbols/frame.h"

struct analysis;
struct catalog;
struct inventory;
struct landmark;
struct operation;
struct process;
struct refusal;
struct replay;
struct rule;
struct shortage;

/* What a pool's allocator did with its idle segments before it gave up on a request. */
enum flush {
    FLUSH_UNKNOWN,
    FLUSH_DONE,    /* it gave back all that it could */
    FLUSH_SKIPPED, /* it kept them, as it must while a CUDA graph is captured */
};

/* Changes that a framework may offer through the environment. */
enum setting {
    SETTING_GROWING_SEGMENTS, /* that grow in place, and so leave no holes */
    SETTING_UNSPLIT_SEGMENTS, /* large ones are kept whole */
    SETTING_FIXED_SEGMENTS,   /* undoes the first, where it is set */
    SETTING_NO_CAP,           /* lifts a cap, where the environment set it */
    SETTING_EXACT_PINS,       /* large pinned buffers are not rounded up */
};

/* Names and calls that go into sentences. None is a format. */
struct framework_words {
    const char *block;      /* one of its pool's */
    const char *cache;      /* the pool's idle memory */
    const char *set_device; /* the call that chooses a rank's card */
    const char *flush;      /* the call that gives idle memory back, in full */
    const char *flush_short;
    const char *set_cap; /* the call that caps the pool at a fraction of the card */
    const char *no_grad, *recompute, *unpin;
    const char *private_pool; /* what it calls one that the program makes */
    const char *capture;      /* the call that captures a graph */
    const char *share_pool;   /* how graphs are given one pool */
    /* SETTING_GROWING_SEGMENTS in prose and as typed, and a sentence for a release without it. */
    const char *growing_segments, *growing_option, *lacks_growing;
};

/* Python code that loads a checkpoint onto a card. */
struct checkpoint_loader {
    const char *file; /* a part of its path */
    const char *call;
    const char *on_cpu;   /* the argument that keeps it off the card */
    bool restores_device; /* by default it uses the card that a tensor was saved from */
};

/* For a row's lists of names. */
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

struct framework {
    const char *key; /* as the recorder writes it */
    const char *name;
    struct framework_words words;

    /* How its code is known. Lists end in NULL, or in a row of zeros. */
    const char *binary;           /* a part of the path of one that it always loads */
    const char *allocator_binary; /* likewise, of its pool's */
    const char *const *binaries, *const *namespaces; /* beginnings of names */
    const char *package;                /* in Python; also the fact that gives its version */
    const char *directory_fact;         /* gives where that is */
    const char *const *generated_files; /* parts of the paths of Python that it writes */
    const char *const *variables;       /* of the environment, which reports show */

    /* What stacks say of the program. */
    const struct landmark *landmarks;
    const struct checkpoint_loader *loaders;
    const char *const *sharding_files;
    /* Fills in what a native stack shows, and leaves the rest alone. */
    void (*read_operation)(const GArray *stack, struct operation *operation);
    /* The backward pass runs no Python, so such a frame stands in for a line. */
    bool (*is_backward_node)(const char *function);

    bool always_gives_totals;  /* as it refuses; otherwise zeros mean that it does not know */
    bool hides_blocks;         /* only its refusals are seen */
    bool may_skip_frees;       /* it can give a segment back without a word of the blocks in it */
    bool keeps_nothing_idle;   /* so all that the process holds is in use, blocks or not */
    bool outputs_share_stacks; /* so what became of some says nothing of the rest */
    bool rounds_pins;          /* up to powers of two, and then keeps them for reuse */
    unsigned block_unit;       /* a request is rounded up to a multiple of this */

    /* The segment that a request needs if no hole takes it. */
    uint64_t (*segment_bytes)(const struct process *process, uint64_t bytes);
    /* For a pool whose blocks have no addresses: whether this stack made one of its segments. */
    bool (*is_segment_stack)(struct catalog *catalog, uint32_t native_stack);
    /* Where it knows more than the one request that its pool refused. False leaves it to
     * shortage_of(). */
    bool (*measure_shortage)(struct analysis *analysis, struct shortage *shortage);
    enum flush (*flush_at)(const struct refusal *request, bool has_idle_segments);
    /* In which it skips the flush. */
    const char *(*flushless_region)(const struct catalog *catalog);
    /* The most that its pool may hold on a device, or 0 if no cap is known. */
    uint64_t (*cap)(const struct process *process, int device);
    /* Runs a model of its allocator up to a request that the driver refused. Any thread may. */
    void (*replay)(const struct refusal *request, struct replay *replay);

    /* Whether the process has taken all its memory and now only waits for work, as a server does.
     */
    bool (*only_waits)(const struct process *process);

    /* A sentence on what it could not learn of this failure, or NULL. */
    const char *(*caveat)(const struct refusal *failure);
    /* Its list, as causes/rules.h describes, if the subject is its to explain; otherwise NULL. It
     * is asked whichever pool was refused, since a server may run on another framework. */
    const struct rule *const *(*rules)(struct analysis *analysis);

    /* NAME=VALUE, with the rest of the variable as the process had it; NULL if it has none such. */
    const char *(*setting)(const struct catalog *catalog, enum setting setting);
    /* Sentences to follow advice for SETTING_GROWING_SEGMENTS, each after a space; often none. */
    const char *(*growing_warnings)(const struct inventory *device);
};

/* For a pool that no row knows, and for a program with no pool. */
extern const struct framework generic_framework;

/* Of struct framework. The table sets it before main, so that no lower folder has to name a row. */
extern const GPtrArray *frameworks;
const struct framework *framework_with_key(const char *key);

const struct checkpoint_loader *checkpoint_loader_in(const GArray *stack);
/* Whether the stack passes through code that spreads a model's weights over ranks. */
bool is_sharded_in(const GArray *stack);
const char *framework_setting(const struct framework *framework, const struct catalog *catalog,
                              enum setting setting);
