/* What the sandbox's own processes tell oomtrace-fit, over a socket that keeps messages apart. */
#pragma once

#include <limits.h>
#include <stdbool.h>

enum report_kind {
    REPORT_UNAVAILABLE, /* this kind of protection failed: `text` at what, `number` with what errno
                         */
    REPORT_READ_ONLY,   /* `text` is a folder that takes no overlay */
    REPORT_LAYER,       /* `number` is a descriptor of the layer as the trial has it */
    REPORT_CANNOT_RUN,  /* `number` is the errno of exec */
    REPORT_STARTED,
    REPORT_LAYER_FULL,
    REPORT_ENDED,   /* `number` is the command's wait status */
    REPORT_CLEARED, /* no process of the trial is left */
};

struct report {
    enum report_kind kind;
    int number;
    char text[PATH_MAX];
};

void report_send(int channel, enum report_kind kind, int number, const char *text);
/* False once all senders are gone. */
bool report_receive(int channel, struct report *report);
/* Sends REPORT_UNAVAILABLE with errno, and ends the process, unless the step worked. */
void report_unless(bool worked, int channel, const char *step);
