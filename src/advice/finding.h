/* Why a request failed, and what to do about it, in words. */
#pragma once

#include "advice/actions.h"
#include "words/phrases.h"

/* How a library's user asks for an action. All is NULL if no library has a word for it. */
struct library_setting {
    const char *name, *value; /* for scripts: per_device_eval_batch_size, and 2 */
    const char *typed;        /* as it is written: vae.enable_tiling() */
    const char *place;        /* where that goes, if it is an argument: TrainingArguments */
};

struct remedy {
    enum action action;
    const char *value; /* the action's argument, if it is text */
    double number;     /* its argument, if it is a number; 0 for none */
    uint64_t frees;    /* 0 if unknown */
    struct library_setting setting;
    bool is_in_plan; /* it is to be applied together with the others that are */
    const char *text;
};

/* The remedies that go together, and what the whole step would take. Sizes are estimates of the
 * smallest card that would do. */
struct plan {
    uint64_t needs;       /* as the program is; 0 if there is no plan */
    uint64_t needs_after; /* with those remedies */
    bool fits;
    const char *effect;  /* what they do to the result, as a sentence; or NULL */
    bool has_no_dry_run; /* oomtrace-fit cannot run this framework */
    const char *check;   /* the command that tries them, or NULL */
};

/* One of the measurements behind the sentences. */
struct figure {
    const char *name;
    enum { FIGURE_WHOLE, FIGURE_FRACTION, FIGURE_FLAG } kind;
    uint64_t whole; /* or the flag; UNKNOWN_BYTES if unknown */
    double fraction;
};

struct finding {
    const char *cause;
    const char *title;    /* what happened, where the refused call alone would mislead; else NULL */
    const char *headline; /* a few words to end the title with; NULL if the title says it all */
    const char *summary;
    GPtrArray *evidence;      /* sentences */
    GArray *remedies;         /* struct remedy, best first */
    GPtrArray *will_not_help; /* sentences of the form "Popular advice: why not here." */
    GArray *figures;          /* struct figure */
    struct plan plan;
    bool only_contributes;              /* it made things worse, and cannot be the root cause */
    const struct process *forecast_for; /* if it tells of that one's failure to come; else NULL */
};

struct finding finding_new(const char *cause);
void finding_clear(struct finding *finding);

G_GNUC_PRINTF(2, 3) void add_evidence(struct finding *finding, const char *format, ...);
G_GNUC_PRINTF(2, 3) void add_will_not_help(struct finding *finding, const char *format, ...);
/* As in: advise(finding, REMEDY(BATCH, .number = 2), "Use batch size %d.", 2). */
G_GNUC_PRINTF(3, 4)
void advise(struct finding *finding, struct remedy remedy, const char *format, ...);
#define REMEDY(name, ...) ((struct remedy){.action = ACTION_##name, __VA_ARGS__})

const char *action_name(enum action action);
