/* The text report's sections on processes, their hosts, and the cards that they share. */
#pragma once

#include "output/report.h"
#include "output/text/parts.h"

const char *ending_of(const struct scene *scene, const struct process *process);

/* Processes that did not exit, and the calls that they were in. */
void add_abrupt_endings(struct parts *parts, const struct scene *scene);

/* These put nothing for a run of one process. */
void add_how_many_failed(struct parts *parts, const struct scene *scene);
void put_who_failed(struct screen *screen, const struct scene *scene);
void put_cards(struct screen *screen, const struct scene *scene, struct report_options options);

/* It also stands for as many others as are `alike`. */
void put_process(struct screen *screen, const struct scene *scene,
                 const struct process_state *state, guint alike, struct report_options options);
