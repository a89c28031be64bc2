#include "record/events/lookout.h"

#include "record/process/errand.h"
#include "record/process/switches.h"
#include "record/samples/samples.h"
#include "system/settings.h"

#include <stdatomic.h>
#include <sys/param.h>

/* The longer a climb has lasted, the slower it is, so each wait is a part of its age. */
enum { NEAR_DIVISOR = 32, FAR_DIVISOR = 3 };
enum {
    SHORTEST_WAIT_US = 40 * 1000,
    LONGEST_TICK_US = 1000 * 1000,
    LONGEST_WAIT_US = 600 * 1000 * 1000,
    YOUNGEST_US = 1000 * 1000, /* the analyser warns of no shorter rise */
};
/* A program that starts up sets a few records. One after a lull this many times the last begins a
 * new climb. */
enum { FREE_RECORDS = 3, LULL_FACTOR = 4 };
/* A card's fullness is counted in steps. A pool may be capped at a small part of the card. */
enum { STEPS = 64, NOTABLE_STEPS = STEPS / 2, POOL_STEPS = STEPS / 5 };

enum { LARGE_BLOCK_STEP = 32 << 20 };

/* A high-water mark that forgets, or a warm-up's peak would hide all that comes after it. */
struct mark {
    int64_t highest, highest_of_late;
};

struct lookout_tally lookout_tally;

/* Whoever has set `is_ticking` owns these. */
static struct climb {
    enum { UNASKED, WANTED, UNWANTED } wish;
    struct mark blocks, largest, fullness;
    uint64_t first_us, forget_us;
    uint64_t began_us, record_us, lull_us;
    unsigned records;
    bool has_more_blocks, has_fuller_card; /* since the last look */
    bool is_near;                          /* as that look found */
    uint64_t looked_us;
} climb;
static struct errand look;
static atomic_flag is_ticking = ATOMIC_FLAG_INIT;
static _Atomic bool has_grant[TRACE_MAX_DEVICES];

void lookout_see_grant(int device) {
    if (device >= 0 && device < TRACE_MAX_DEVICES)
        atomic_store_explicit(&has_grant[device], true, memory_order_relaxed);
}

static bool is_record(struct mark *mark, int64_t level) {
    bool is_higher = level > mark->highest;
    mark->highest = MAX(mark->highest, level);
    mark->highest_of_late = MAX(mark->highest_of_late, level);
    return is_higher;
}

static void forget_old_records(uint64_t now_us) {
    if (now_us < climb.forget_us)
        return;
    climb.blocks = (struct mark){climb.blocks.highest_of_late, INT64_MIN};
    climb.largest = (struct mark){climb.largest.highest_of_late, INT64_MIN};
    climb.fullness = (struct mark){climb.fullness.highest_of_late, INT64_MIN};
    climb.forget_us = now_us + MAX((now_us - climb.first_us) / 2, LONGEST_TICK_US);
}

static void note_record(uint64_t now_us) {
    uint64_t lull_us = now_us - climb.record_us;
    if (lull_us > climb.record_us - climb.began_us && lull_us > LULL_FACTOR * climb.lull_us)
        climb.began_us = now_us;
    climb.lull_us = lull_us;
    climb.record_us = now_us;
    climb.records += climb.records <= FREE_RECORDS;
}

static void take_readings(uint64_t now_us, const struct lookout_tally *tally) {
    int64_t fullest = 0, notable = 0;
    for (int device = 0; device < TRACE_MAX_DEVICES; device++) {
        bool is_stale = has_grant[device] && atomic_exchange(&has_grant[device], false);
        int64_t steps = (int64_t)(sample_fullness(device, is_stale) * STEPS);
        fullest = MAX(fullest, steps);
        notable += MAX(steps - NOTABLE_STEPS, 0);
    }
    bool has_more_blocks = is_record(&climb.blocks, tally->most_live);
    has_more_blocks |= is_record(&climb.largest, (int64_t)(tally->largest / LARGE_BLOCK_STEP));
    bool has_fuller_card = is_record(&climb.fullness, notable);
    forget_old_records(now_us);
    if (has_more_blocks || has_fuller_card)
        note_record(now_us);
    if (climb.records > FREE_RECORDS && now_us - climb.first_us >= YOUNGEST_US) {
        climb.has_more_blocks |= has_more_blocks && fullest >= POOL_STEPS;
        climb.has_fuller_card |= has_fuller_card;
    }
}

static uint64_t part_of_climb(uint64_t now_us, unsigned divisor) {
    return MIN(MAX((now_us - climb.began_us) / divisor, SHORTEST_WAIT_US), LONGEST_WAIT_US);
}

/* The analyser succeeds if a warning may soon be due. */
static void look_if_due(uint64_t now_us) {
    enum errand_state state = errand_state(&look);
    if (state == ERRAND_SUCCEEDED || state == ERRAND_FAILED) {
        climb.is_near = state == ERRAND_SUCCEEDED;
        errand_end(&look);
    }
    unsigned divisor = climb.is_near || climb.has_fuller_card ? NEAR_DIVISOR : FAR_DIVISOR;
    if (!(climb.has_more_blocks || climb.has_fuller_card) ||
        now_us - climb.looked_us < part_of_climb(now_us, divisor) ||
        errand_state(&look) != ERRAND_IDLE)
        return;
    climb.has_more_blocks = climb.has_fuller_card = climb.is_near = false;
    climb.looked_us = now_us;
    errand_begin(&look, "--live-look", session_file()->writer.path, NULL);
}

/* Returns false if another thread has just ticked. */
static bool take_tally(uint64_t *now_us, struct lookout_tally *tally) {
    bool is_due = session_lock() && session_time_us() >= lookout_tally.next_tick_us;
    if (is_due) {
        *now_us = session_time_us();
        *tally = lookout_tally;
        lookout_tally.largest = 0;
        lookout_tally.most_live = lookout_tally.live;
        lookout_tally.next_tick_us =
            climb.wish == WANTED
                ? *now_us + MIN(part_of_climb(*now_us, NEAR_DIVISOR), LONGEST_TICK_US)
                : UINT64_MAX;
    }
    session_unlock();
    return is_due;
}

RARE_PATH void lookout_tick(void) {
    if (!session_is_recording() || atomic_flag_test_and_set(&is_ticking))
        return;
    static _Atomic bool has_complained;
    if (climb.wish == UNASKED)
        climb.wish = !setting(DRY_RUN_VARIABLE) && switch_is_on("OOMTRACE_WARN", &has_complained)
                         ? WANTED
                         : UNWANTED;
    uint64_t now_us = 0;
    struct lookout_tally tally;
    if (take_tally(&now_us, &tally) && climb.wish == WANTED) {
        if (!climb.first_us)
            climb.first_us = climb.began_us = climb.record_us = now_us;
        take_readings(now_us, &tally);
        look_if_due(now_us);
    }
    atomic_flag_clear(&is_ticking);
}

void lookout_forget(void) {
    lookout_tally = (struct lookout_tally){0};
    climb = (struct climb){0};
    atomic_flag_clear(&is_ticking);
}
