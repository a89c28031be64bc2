#include "record/core/compaction.h"

#include "record/arch/arch.h"
#include "record/core/freed_pairs.h"
#include "record/core/thinning.h"
#include "record/process/lock.h"
#include "record/process/startup.h"

#include <stdio.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* What is left of the bound when each step is taken. A small bound leaves a share instead. */
    ROOM_AT_START = 32 << 20,
    ROOM_WHEN_LOOSE = 10 << 20,
    ROOM_WHEN_FULL = 2 << 20, /* for the next event with all its definitions, or for thinning */

    /* Definitions are kept with their numbers up to this size, so no stack is learnt again. */
    MOST_DEFINITION_BYTES = 2 << 20,

    LOOK_BYTES = 8 << 10,
    LOOK_US = 1000,
    SLICE_BYTES = 8 * LOOK_BYTES,
    NAP_US = 500,
    PATIENCE_US = 30 * 1000 * 1000,
};

#define NOT_SHRUNK ((struct trouble){EFBIG, "it is full, and oomtrace-replay could not shrink it"})
#define TOO_MUCH_LIVE ((struct trouble){EFBIG, "what is live does not fit in OOMTRACE_MAX_SIZE"})

static uint64_t start_length(uint64_t bound) {
    return bound - MAX(bound / 4, MIN(bound / 2, ROOM_AT_START));
}

static uint64_t loose_length(uint64_t bound) { return bound - MIN(bound / 2, ROOM_WHEN_LOOSE); }

static uint64_t full_length(uint64_t bound) { return bound - MIN(bound / 8, ROOM_WHEN_FULL); }

void compaction_reset(struct compaction *compaction) {
    compaction->stage = NOT_COMPACTING;
    compaction->next_length = compaction->loose.offset = 0;
    compaction->sweeper.is_running = false;
}

bool compaction_needs_upkeep(const struct compaction *compaction, const struct trace_writer *writer,
                             uint64_t now_us) {
    bool is_time = compaction->stage == NOT_COMPACTING
                       ? writer->length > writer->room / 2 &&
                             writer->length > start_length(writer->room) &&
                             writer->length > compaction->next_length
                       : writer->length > compaction->next_length || now_us > compaction->next_us;
    return is_time && !writer->backlog_error;
}

static void end(struct compaction *compaction) {
    if (compaction->stage == COMPACTION_MOVING)
        successor_close(&compaction->successor);
    errand_end(&compaction->errand);
    compaction->stage = NOT_COMPACTING;
    compaction->loose.offset = 0;
}

void compaction_abandon(struct compaction *compaction) {
    if (compaction->stage != NOT_COMPACTING)
        end(compaction);
}

/* It may have been for want of a descriptor or a process, so it is tried again. */
static struct trouble fail(struct compaction *compaction, struct trace_writer *writer) {
    end(compaction);
    writer->header->loose_from = 0;
    compaction->next_length = writer->length + writer->length / 32;
    bool is_last = compaction->next_length > writer->max_size / 32 * 31;
    return is_last && !errands_are_called_off() ? NOT_SHRUNK : NO_TROUBLE;
}

static struct trouble begin(struct compaction *compaction, struct trace_writer *writer) {
    if (errand_state(&compaction->errand) != ERRAND_IDLE) /* the last is still clearing up */
        return NO_TROUBLE;
    if (writer->definition_bytes > MIN(writer->room / 8, MOST_DEFINITION_BYTES)) {
        /* The analyser stops where the loose records begin, and has to get as far as this. */
        if (compaction->loose.offset)
            thinning_begin_here(writer, &compaction->loose);
        __atomic_store_n(&writer->header->fresh_from, writer->length, __ATOMIC_SEQ_CST);
        writer->definition_bytes = 0;
        compaction->renumberings++;
    }
    (void)snprintf(compaction->successor_path, sizeof compaction->successor_path,
                   "%s" COMPACTED_SUFFIX, writer->path);
    compaction->errand.is_pressing |= !thinning_can_strike_blocks(writer);
    if (!errand_begin(&compaction->errand, "--live-compact", writer->path,
                      compaction->successor_path))
        return fail(compaction, writer);
    compaction->stage = COMPACTION_RUNNING;
    return NO_TROUBLE;
}

static struct trouble look_for_result(struct compaction *compaction, struct trace_writer *writer) {
    enum errand_state state = errand_state(&compaction->errand);
    if (state == ERRAND_RUNNING)
        return NO_TROUBLE;
    if (state != ERRAND_SUCCEEDED)
        return fail(compaction, writer);
    compaction->stage = COMPACTION_MOVING;
    if (successor_open(&compaction->successor, writer, compaction->successor_path) != 0)
        return fail(compaction, writer);
    compaction->compacted_length = compaction->successor.writer.length;
    return compaction->compacted_length > writer->max_size / 4 * 3 ? TOO_MUCH_LIVE : NO_TROUBLE;
}

/* Records that have been moved must not change. Moving is so much faster than recording that the
 * room which is left then will do. */
static bool may_thin(const struct compaction *compaction) {
    const struct trace_position *moved = &compaction->successor.succession.position;
    return compaction->stage != COMPACTION_MOVING || moved->offset <= compaction->loose.offset;
}

static OWNS_NO_STORAGE int unmap(void *litter) {
    return (int)system_call(SYS_munmap, (long)litter, sizeof(struct trace_header), 0, 0);
}

/* Whoever lets go of the old file last waits while all its pages are freed. */
static void sweep(struct compaction *compaction, void *litter) {
    if (compaction->sweeper.is_running || !bare_thread_start(&compaction->sweeper, unmap, litter))
        unmap(litter);
}

static struct trouble move_slice(struct compaction *compaction, struct trace_writer *writer) {
    struct successor *successor = &compaction->successor;
    const struct trace_position *moved = &successor->succession.position;
    if (successor_catch_up(successor, writer, MIN(moved->offset + SLICE_BYTES, writer->length)) !=
        0)
        return fail(compaction, writer);
    if (moved->offset < writer->length)
        return NO_TROUBLE;
    void *litter = NULL;
    int error = successor_take_over(successor, writer, &litter);
    if (litter)
        sweep(compaction, litter);
    if (error)
        return fail(compaction, writer);
    compaction->renumberings += successor_renumbers(successor);
    compaction->next_length = compaction->compacted_length / 6 * 7;
    end(compaction);
    return NO_TROUBLE;
}

static struct trouble advance(struct compaction *compaction, struct trace_writer *writer) {
    if (errands_are_called_off())
        return fail(compaction, writer);
    return compaction->stage == COMPACTION_MOVING    ? move_slice(compaction, writer)
           : compaction->stage == COMPACTION_RUNNING ? look_for_result(compaction, writer)
                                                     : begin(compaction, writer);
}

/* Returns false if the file is full all the same. */
static bool make_room(struct compaction *compaction, struct trace_writer *writer) {
    struct trace_position *loose = &compaction->loose;
    if (!loose->offset && writer->length >= loose_length(writer->room))
        thinning_begin_here(writer, loose);
    uint64_t full = full_length(writer->room), limit = MIN(loose->offset + MAX_STRETCH, full);
    if (!loose->offset || writer->length <= limit)
        return true;
    if (!may_thin(compaction))
        return writer->length < full + (writer->room - full) / 2;
    thinning_run(writer, *loose);
    if (loose->offset < limit && writer->length < limit - (limit - loose->offset) / 4)
        return true;
    thinning_begin_here(writer, loose);
    return limit < full;
}

/* The last resort, when the only other way would be to lose what is live. Naps are counted, since
 * the clock goes on while the whole job is stopped. */
static struct trouble wait_for_end(struct compaction *compaction, struct trace_writer *writer) {
    compaction->errand.is_pressing = true;
    for (int waited_us = 0; waited_us < PATIENCE_US; waited_us += NAP_US) {
        if (compaction->stage != COMPACTION_MOVING)
            usleep(NAP_US);
        lock_show_life();
        FILE_WORK;
        struct trouble trouble =
            trace_writer_was_emptied(writer) ? EMPTIED : advance(compaction, writer);
        if (trouble.error || compaction->stage == NOT_COMPACTING)
            return trouble;
    }
    return NOT_SHRUNK;
}

static struct trouble take_one_step(struct compaction *compaction, struct trace_writer *writer,
                                    bool *is_full) {
    FILE_WORK;
    if (compaction->stage == NOT_COMPACTING)
        compaction->stage = COMPACTION_DUE;
    struct trouble trouble = advance(compaction, writer);
    *is_full =
        !trouble.error && compaction->stage != NOT_COMPACTING && !make_room(compaction, writer);
    return trouble;
}

struct trouble compaction_keep_up(struct compaction *compaction, struct trace_writer *writer) {
    bool is_full = false;
    struct trouble trouble = take_one_step(compaction, writer, &is_full);
    if (is_full)
        trouble = wait_for_end(compaction, writer);
    if (compaction->stage != NOT_COMPACTING) {
        compaction->next_length = writer->length + LOOK_BYTES;
        compaction->next_us = microseconds_since_startup() + LOOK_US;
    }
    return trouble;
}
