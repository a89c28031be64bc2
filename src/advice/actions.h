/* What a remedy tells a script to do. The names are in JSON, so none may be renamed or removed.
 * Each row says what its value is, if it has one, and why it helps. */
#pragma once

#define ACTIONS(ROW)                                                                               \
    /* The surroundings */                                                                         \
    ROW(SET_ENV, "set-env")                       /* NAME=VALUE: no change to the code */          \
    ROW(LIFT_ADDRESS_LIMIT, "lift-address-limit") /* CUDA counts against ulimit -v */              \
    ROW(NO_VIRTUAL_MEMORY, "no-virtual-memory")   /* reserved ranges exceed the card */            \
    ROW(MORE_RAM, "more-ram")                     /* it was the host that ran out */               \
    ROW(SHARED_MEMORY, "shared-memory")           /* /dev/shm has its own limit */                 \
    ROW(STOP_PROCESS, "stop-process")             /* a pid: its memory comes back */               \
    ROW(OTHERS_USE_LESS, "others-use-less")       /* bytes: they belong to the job */              \
    ROW(OTHER_CARD, "other-card")                 /* this one is taken */                          \
    ROW(PRELOAD_FIRST, "preload-first")           /* another preload hides the driver */           \
    /* Errors that are not about memory */                                                         \
    ROW(READ_ERROR, "read-error")       /* only it can tell */                                     \
    ROW(CHECK_RESULT, "check-result")   /* refused memory was used */                              \
    ROW(CHECK_INDICES, "check-indices") /* the usual cause of an assertion */                      \
    ROW(ONE_CARD, "one-card")           /* a kernel may have run on the wrong one */               \
    ROW(SANITIZE, "sanitize")           /* it names the kernel */                                  \
    /* The host's memory */                                                                        \
    ROW(UNPIN, "unpin")                         /* pageable memory has no such limit */            \
    ROW(PIN_LESS, "pin-less")                   /* bytes: it cannot be swapped */                  \
    ROW(PIN_POWERS_OF_TWO, "pin-powers-of-two") /* rounding then adds nothing */                   \
    ROW(FEWER_COPIES, "fewer-copies")           /* each process has its own */                     \
    ROW(FEWER_WORKERS, "fewer-workers")         /* batches pass through /dev/shm */                \
    /* Memory that is set aside or idle */                                                         \
    ROW(MEMORY_FRACTION, "memory-fraction") /* the fraction: it sizes the pool */                  \
    ROW(LARGER_POOL, "larger-pool")         /* bytes to add: the card has room */                  \
    ROW(SHORTER_CONTEXT, "shorter-context") /* a smaller cache holds fewer tokens */               \
    ROW(EMPTY_CACHE, "empty-cache")         /* others cannot use a cache */                        \
    ROW(START_EARLIER, "start-earlier")     /* before the cache has grown */                       \
    ROW(SHARE_POOL, "share-pool")           /* graphs then reuse one another's */                  \
    ROW(DROP_POOL, "drop-pool")             /* no flush frees one that exists */                   \
    ROW(SLEEP_LESS, "sleep-less")           /* bytes: less has to wake */                          \
    ROW(EXACT_GROWTH, "exact-growth")       /* an arena that doubles takes too much */             \
    ROW(DRIVER_POOL, "driver-pool")         /* CUDA's own pool strands nothing between blocks */   \
    ROW(NO_GRAPHS, "no-graphs")             /* CUDA graphs keep memory of their own */             \
    ROW(PACK, "pack")                       /* the driver rounds each allocation */                \
    /* Several cards and threads */                                                                \
    ROW(SET_DEVICE, "set-device")     /* CUDA's default is GPU 0 */                                \
    ROW(MAP_LOCATION, "map-location") /* where to load: a checkpoint names its card */             \
    ROW(MOVE, "move")                 /* bytes: another card has room */                           \
    ROW(SHARD, "shard")               /* ranks: each holds a whole copy */                         \
    ROW(WORKERS, "workers")           /* how many: each has its own scratch */                     \
    /* Memory that nothing needs */                                                                \
    ROW(DETACH, "detach")                       /* a kept result keeps its graph */                \
    ROW(BOUND, "bound")                         /* a container grows */                            \
    ROW(BACKWARD_EACH, "backward-each")         /* a sum of losses keeps every graph */            \
    ROW(FEWER_TURNS, "fewer-turns")             /* each adds to one step's graph */                \
    ROW(EVAL_MODE, "eval-mode")                 /* a hook works only in training */                \
    ROW(REMOVE_HOOK, "remove-hook")             /* it stores tensors at each call */               \
    ROW(METRIC_ON_CPU, "metric-on-cpu")         /* it keeps every update */                        \
    ROW(THRESHOLDS, "thresholds")               /* how many: a metric then keeps counts */         \
    ROW(FEWER_OUTPUTS, "fewer-outputs")         /* each token's are kept */                        \
    ROW(REDUCE_LOGITS, "reduce-logits")         /* metrics need less than all */                   \
    ROW(EVAL_ACCUMULATION, "eval-accumulation") /* batches: results then leave the card */         \
    ROW(FREE, "free")                           /* allocations are never freed */                  \
    ROW(COLLECT, "collect")                     /* only the collector frees a cycle */             \
    ROW(DROP_EXCEPTION, "drop-exception")       /* a traceback keeps variables */                  \
    ROW(DROP_MODEL, "drop-model")               /* an earlier one is still held */                 \
    ROW(DATA_ON_CPU, "data-on-cpu")             /* only a batch is needed */                       \
    ROW(NO_GRAD, "no-grad")                     /* no backward pass will come */                   \
    ROW(DROP_RESULT, "drop-result")             /* variables: nothing reads them again */          \
    ROW(DROP_OPTIMIZER, "drop-optimizer")       /* training is over */                             \
    ROW(DROP_REFERENCE, "drop-reference")       /* adapters can be turned off */                   \
    ROW(CLONE, "clone")                         /* a view keeps its whole base */                  \
    ROW(FREEZE, "freeze")                       /* a module: no optimizer trains it */             \
    ROW(BUCKET_VIEW, "bucket-view")             /* DDP then keeps gradients once */                \
    ROW(WORKERS_ON_CPU, "workers-on-cpu")       /* each has a context */                           \
    ROW(NO_AUTOCAST_CACHE, "no-autocast-cache") /* it copies every weight */                       \
    ROW(NO_LAYER_OUTPUTS, "no-layer-outputs")   /* each layer's is kept */                         \
    ROW(DONATE, "donate")                       /* an output can take its argument's place */      \
    ROW(SQUEEZE, "squeeze")                     /* a broadcast by accident */                      \
    /* Ways around a large intermediate */                                                         \
    ROW(INTEGER_LABELS, "integer-labels") /* they need no column for each class */                 \
    ROW(SPARSE, "sparse")                 /* a product makes no row for each edge */               \
    ROW(PAIRWISE, "pairwise")             /* one number for each pair, not a vector */             \
    ROW(EXPAND, "expand")                 /* a view, not a copy */                                 \
    ROW(CONTRACT, "contract")             /* in an order that copies no operand */                 \
    ROW(NO_DENSE, "no-dense")             /* the matrix is mostly zeros */                         \
    ROW(THIN_SVD, "thin-svd")             /* no square factor */                                   \
    ROW(LAST_LOGITS, "last-logits")       /* only the last position's are used */                  \
    ROW(NARROW_DTYPE, "narrow-dtype")     /* 64 bits by accident */                                \
    ROW(POOL_FIRST, "pool-first")         /* a linear layer follows a flatten */                   \
    ROW(SLICING, "slicing")               /* one image of the batch at a time */                   \
    ROW(CHECK_SIZE, "check-size")         /* no sensible piece of it fits */                       \
    /* As in the steps that worked */                                                              \
    ROW(INPUT_SIZE, "input-size") /* pixels or rows: the most that has worked */                   \
    ROW(TRAIN_MODE, "train-mode") /* eval mode skips checkpointing */                              \
    /* A smaller step */                                                                           \
    ROW(BATCH, "batch")                     /* its size: activations follow it */                  \
    ROW(ACCUMULATE, "accumulate")           /* steps: they make up for a smaller batch */          \
    ROW(BEAMS, "beams")                     /* how many: each has its own cache */                 \
    ROW(NEW_TOKENS, "new-tokens")           /* how many: the cache grows with each */              \
    ROW(QUANTIZE_CACHE, "quantize-cache")   /* the type: a KV cache of fewer bits */               \
    ROW(TILING, "tiling")                   /* an image is worked on in parts */                   \
    ROW(OFFLOAD, "offload")                 /* what is idle waits on the CPU */                    \
    ROW(AUTOCAST, "autocast")               /* activations in 16 bits */                           \
    ROW(LORA, "lora")                       /* only adapters have gradients and state */           \
    ROW(LENGTH, "length")                   /* tokens: likewise, and scores by its square */       \
    ROW(PIECES, "pieces")                   /* how many: one is live at a time */                  \
    ROW(MAKE_ROOM, "make-room")             /* not even a piece fits */                            \
    ROW(FUSED_ATTENTION, "fused-attention") /* it never makes the scores */                        \
    ROW(CHECKPOINT, "checkpoint")           /* activations are recomputed */                       \
    ROW(NO_FOREACH, "no-foreach")           /* the step copies all state at once */                \
    ROW(SMALL_OPTIMIZER, "small-optimizer") /* Adam keeps two copies of the weights */             \
    ROW(16_BIT, "16-bit")                   /* half the bytes */                                   \
    ROW(SMALLER_MODEL, "smaller-model")     /* the weights alone are too large */                  \
    ROW(USE_LESS, "use-less")               /* bytes: the last resort */

#define AS_CONSTANT(constant, name) ACTION_##constant,
enum action { ACTIONS(AS_CONSTANT) };
#undef AS_CONSTANT
