/* A whole run at one moment: what findings and reports are made from. */
#pragma once

#include "load/refusals.h"
#include "load/run.h"
#include "scene/inventory.h"
#include "scene/reading.h"

/* AT_DEFAULT becomes whatever ended the run: a failure, a sticky error, or else the end. */
enum moment_kind { AT_DEFAULT, AT_FAILURE, AT_ERROR, AT_PEAK, AT_END, AT_TIME };

struct moment {
    enum moment_kind kind;
    uint64_t time_us; /* for AT_TIME: since the run's first process began */
};

struct process_state {
    const struct process *process;
    struct memory *memory;
    struct identifier *identifier;
    GPtrArray *devices; /* struct inventory, by ordinal */
    struct inventory *pinned;
};

struct scene {
    const struct run *run;
    const struct run *shown; /* that, or in a `whole` the part that was asked for */
    enum moment_kind kind;
    uint64_t time_us; /* since the run's first process began */
    const struct refusal *failure;
    const struct process *broken; /* the first to see a sticky error, or NULL */
    const struct process *killed; /* by the kernel for memory, if that is known; or NULL */
    GPtrArray *states;            /* struct process_state, in the run's order */
    /* What the report leads with: the failure's memory, or else the fullest. `lead` may be NULL. */
    const struct process_state *lead_state;
    const struct inventory *lead;
    const struct scene *end; /* from which its peak was found, or NULL */
    struct scene *whole;     /* with every process and device, if the run is a part; else NULL */
};

/* What a scene's kind will be. A failure or an error that never came means the end. */
enum moment_kind scene_kind_for(const struct run *run, enum moment_kind asked,
                                const struct refusal *failure);

struct scene *scene_new(const struct run *run, struct moment moment, const struct refusal *failure);
/* The rider goes along with the replay of the failing process, if the scene is at that failure. */
struct scene *scene_new_with(const struct run *run, struct moment moment,
                             const struct refusal *failure, struct rider rider);
/* Quicker for having the run's end already, which must outlive it. */
struct scene *scene_new_at_peak(const struct scene *end);
/* At whatever went wrong. */
struct scene *scene_new_default(const struct run *run);
bool scene_is_default(const struct scene *scene);
/* Whether a trace of the run stops before its process did. */
bool scene_is_partial(const struct scene *scene);
void scene_free(struct scene *scene);

/* A process's time as microseconds since the run's first process began. */
uint64_t scene_time_us(const struct scene *scene, const struct process *process, uint64_t time_us);

const struct process_state *scene_state(const struct scene *scene, const struct process *process);
/* A steady job peaks in its first steps, so at a peak this is the process's state at the end. */
const struct process_state *scene_history_of(const struct scene *scene,
                                             const struct process_state *state);
const struct inventory *state_device(const struct process_state *state, int ordinal);
