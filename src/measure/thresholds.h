/* Every number that decides a verdict or its advice, with its reason. A share is of the card unless
 * it says otherwise. They are judgements, checked on the scenarios and not on real cards. */
#pragma once

#include "base/numbers.h"

/* The shortage */
#define CONTEXT_ALLOWANCE GIB       /* over what a context and the driver are reported to take */
#define ASSUMED_MISSING (256 * MIB) /* for a call that gives no size: about a context */
#define LIKELY_KEPT_BACK (64 * MIB) /* the driver's whole slack would rule out real causes */

/* address-space */
#define PAGE_TABLE_ROOM (64 * MIB) /* with more free, a mapping did not lack page tables */
#define ADDRESS_LIMIT_REACH 2      /* times RAM and card, for all of which the driver reserves */

/* host-memory and pinned-limit */
#define NOTABLE_PINNED GIB               /* less is not what filled a host */
#define DEFAULT_SHARED_MEMORY (64 * MIB) /* a container's, which one batch can fill unsampled */
#define SHARED_MEMORY_FULL_SHARE 0.9     /* of /dev/shm; the last sample comes before the end */
#define NOTABLE_PIN_ROUNDING_DIVISOR 20  /* of all that is pinned; less is not worth a setting */
#define LEAST_ADVISED_PIN MIB            /* a smaller buffer is no advice */
#define PINNABLE_TENTHS 9                /* of the RAM left, which the program needs too */
#define WSL_PINNING_FREE_DIVISOR 4       /* one report has the limit shrink as the card fills */

/* idle-cache */
#define IDLE_CACHE_ROOT_SHARE 0.02 /* less is soon used up again */

/* reservation */
#define LEAST_CACHE_BLOCK MIB      /* smaller ones are bookkeeping, made along the way */
#define FRACTION_STEPS 20          /* people set fractions in twentieths */
#define FRAMEWORK_BLOCK_SHARE 0.3  /* the stack names the framework, so less proof is needed */
#define ANONYMOUS_BLOCK_SHARE 0.45 /* where only its size tells */
#define TYPED_SIZE_UNIT (64 * MIB) /* a multiple was more likely typed than worked out */
#define GROWN_POOL_DIVISOR 16      /* older blocks this near in size show a pool that grows */
#define SERIES_SHARE 0.2           /* a smaller cache is not what filled the card */
#define SERIES_FILLED_SHARE 0.7    /* with the model; servers set 0.8 to 0.95 */
#define SERIES_TRIAL_SHARE 0.005   /* the least that a trial run of a model takes */
#define SERIES_FEWEST_BLOCKS 4     /* fewer are equal by chance */
#define SERIES_MOST_STACKS 2       /* keys and values may have one each */

/* wrong-device */
#define VISITORS_ROOT_SHARE 0.1     /* a few stray contexts are seldom the whole story */
#define VISITORS_PART_OF_LACK 0.5   /* but they are if the step lacks little more */
#define VISITORS_NOTABLE_SHARE 0.01 /* about one context on a large card */

/* other-process */
#define STRANGERS_ROOT_SHARE 0.25    /* more than a desktop takes */
#define STRANGERS_NOTABLE_SHARE 0.05 /* less is within the error of what goes unattributed */

/* full-pool */
#define FULL_POOL_SHARE 0.9 /* of its limit: a pool that is nearer can refuse a modest request */

/* fragmentation, private-pool and unusable-memory */
#define NOTABLY_IDLE_SHARE 0.08 /* with less to gain, the next request fails anyway */
#define IDLE_ROOT_SHARE 0.2     /* the card is then far from full of live memory */
#define UNSPLIT_IDLE_DIVISOR 2  /* of the request: whole segments win back only what is idle */
#define ROOMY_MARGIN_SHARE 0.1  /* enough for the rest of a step, and for the replay's doubts */
#define FAR_MORE_SHARE 1.2      /* a step that is forecast to need this fails in any layout */

/* concurrent-temporaries */
#define SCRATCH_SHARE 0.15         /* less is not worth the lost parallelism */
#define WORKER_ALLOWANCE 1.5       /* a worker has not always reached its own peak */
#define ALIKE_WORKERS_SHARE 0.8    /* of the most that one holds: with less, a mean would mislead */
#define WORKERS_DIVISOR 2          /* a smaller cut is within the error of that allowance */
#define TURN_TAKERS_KEPT_DIVISOR 2 /* of what they made: workers that keep more are not done */
#define MOST_PER_THREAD 2 /* blocks from one stack: results pile up, scratch memory does not */
#define FEWEST_TURNS 8    /* fewer threads could miss each other by chance */

/* imbalance */
#define IMBALANCE_OWN_SHARE 0.5     /* otherwise others filled the card */
#define IMBALANCE_ROOM_SHARE 0.3    /* smaller differences are usual between stages */
#define IMBALANCE_IN_USE_SHARE 0.01 /* a card with only a context is no part of the job */

/* spilled */
#define SPILL_MARGIN_DIVISOR 8            /* of a small card, for code that CUDA loads later */
#define UNMEASURED_SPILL_MARGIN_DIVISOR 4 /* users found room for under 5 GiB on a card of 6 */

/* unknown */
#define NOTABLE_SIBLINGS_DIVISOR 20 /* of the card: as for strangers */
#define NOTABLE_STRANDED_DIVISOR 10 /* of the request: less could not have served it */

/* growth */
#define GROWTH_SHARE 0.1     /* less is not why the card is full */
#define FEWEST_RISES 2       /* one rise is a step that differs */
#define WARM_UP_FACTOR 3     /* a jump this much larger than the next is a program warming up */
#define SHARER_SHARE 0.1     /* of what has piled up: a holder with less is not worth naming */
#define SWOLLEN_SHARE 0.02   /* a smaller buffer is not worth a pass over the trace */
#define FEWEST_PLAIN_FILLS 8 /* fewer turns of a loop with no model are more likely set-up */
#define FEWEST_GAINS 5       /* at separate times: fewer make no trend */
#define EARLY_SHARE 0.1      /* of a stack's bytes, which may be from before its rise */
#define LONG_LIFE_DIVISOR 8  /* of the rise: a block that lived so long was no temporary */
#define LET_GO_SHARE 0.25    /* of the late gains: a stack that gave this much back is bounded */
#define STOPPED_DIVISOR 4    /* of the rise: with no gain for so long, it did not fill the card */
#define BORNE_OUT_SHARE 0.5  /* of the late gains, which the coarse history has to show */
#define RECORD_SHARE 0.25    /* of the pile, by which it has to outdo the heights before it */

/* growth before a failure */
#define PAUSED_DIVISOR 8        /* of the rise: an evaluation may stop a leak for so long */
#define STEADY_FADING 0.85      /* gains that fall by less differ by chance */
#define LEAST_TREND_SHARE 0.04  /* less is not worth a pass over the trace */
#define PRESSING_FACTOR 3       /* times the room left. Until then it may be a cache that fills. */
#define NEARLY_FULL_SHARE 0.85  /* from here on there is no time to wait for that */
#define NEARLY_FULL_FACTOR 1.5  /* times the room left, which is then enough */
#define NEAR_RIPENESS 0.5       /* a smaller pile cannot be pressing before the next look */
#define LONE_BUFFER_SHARE 0.7   /* of the large new tensors: keys and values would have half each */
#define NOTABLE_PEAK_SHARE 0.25 /* of the room: nvidia-smi may then seem to show more */
#define FIXED_POOL_SHARE 0.4    /* a program's pool that took this at once is not meant to grow */
#define SHORTEST_RISE_US 1000000ULL /* a quicker rise may be one pass through a model */
#define ENDED_WELL_FACTOR 2         /* times the pile and the time: it often meant to collect */
#define SHORTEST_IDLE_RISE_US 2000000ULL /* with no work between the gains, it may be set-up */

/* larger-input, changed-mode and ignored-setting */
#define LARGER_INPUT_FACTOR 1.2 /* a slighter record only shows that the card was already full */
#define OUTLIER_FACTOR 2        /* so much larger is the cause, whatever else has changed */
#define SAME_FLOOR_SHARE 0.02   /* steps that begin within this of each other had the same room */
#define GRAPH_FACTOR 2          /* a pass that builds a graph holds this much more, at the least */
#define CHANGE_SHARE 0.1        /* a difference that costs less is not why the card is full */
/* waste */
#define WASTE_NOTABLE_SHARE 0.03 /* less is not worth a change, even beside another */
#define WASTE_ENOUGH_SHARE 0.05  /* less is within the error of what the step is thought to lack */
#define WASTE_ROOT_SHARE 0.1     /* this much leads the report, though more has to be saved */
#define MOVABLE_SHARE 0.2        /* to move a model or data costs time at every step */
#define WASTE_PART_OF_LACK 0.25  /* with less of what the step lacks, its size is the trouble */
#define MOVABLE_PART_OF_LACK 0.5 /* likewise */
#define ALIKE_SHARE 0.9          /* of a model or its copy: buffers and a head may differ */
#define CHECKPOINT_WEIGHTS_SHARE 0.25 /* of a checkpoint, which may have Adam's state too */
#define DEAD_VARIABLE_SHARE 0.05      /* of the waste: one that holds less is not named */
#define FEWEST_WEIGHTS 4              /* fewer tensors are no model */
#define MOST_OPERANDS 3               /* that many tensors may be one operator's */
#define SLIVER_DIVISOR 10             /* naming marks a view of no more than this part */

/* oversized-tensor */
#define REQUEST_SHARE 0.2 /* no usual program asks for this much at once */
#define LAYER_OUTPUT_SHARE                                                                         \
    0.5                        /* a layer's ordinary output is a matter of the batch, up to here   \
                                */
#define INTERMEDIATE_SHARE 0.2 /* with all of its size; less is not why the card is full */
#define LOGITS_SHARE 0.35      /* likewise; an ordinary step of a language model has nearly this */
#define LEAST_INTERMEDIATE_SHARE 0.02 /* each; smaller ones are a step's activations */
#define EXPANSION_FACTOR 8            /* how much smaller than their result operands must be */
#define OUTLIER_SHARE 0.06            /* small requests vary freely */
#define FLATTENED_INPUTS 50000        /* no layer is that wide on purpose */
#define ONLY_FRAGMENTED_SHARE 0.15 /* with this much stranded, the layout is the better suspect */
#define PIECES_IN_ROOM 6           /* a piece has temporaries of its own size */
#define MOST_ROOMFULS 64 /* with less room than this part of the card, pieces are no advice */
#define MOST_PIECES 128  /* more are no advice, unless they are rows of a table of pairs */

/* working-set */
#define FULL_SHARE 0.6    /* otherwise most of the card is unexplained */
#define LISTED_SHARE 0.05 /* less is not worth a word, or a change */

/* Drivers and ECC move a card's total by less than this leaves. */
#define SAME_CARD_SHARE 0.985
