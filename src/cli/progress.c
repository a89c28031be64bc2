#include "cli/progress.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum { QUIET_US = G_USEC_PER_SEC, REDRAW_US = G_USEC_PER_SEC / 5 };

static GMutex lock;
static GCond stopped;
static GThread *painter;
static bool stopping;
static const char *present_stage = "starting";

static void *paint(void *unused) {
    gint64 start = g_get_monotonic_time(), next = start + QUIET_US;
    bool painted = false;
    g_mutex_lock(&lock);
    while (!stopping) {
        if (g_cond_wait_until(&stopped, &lock, next))
            continue;
        gint64 now = g_get_monotonic_time();
        next = now + REDRAW_US;
        pid_t foreground = tcgetpgrp(STDERR_FILENO);
        if (foreground > 0 && foreground != getpgrp())
            continue;
        (void)fprintf(stderr, "\r%s: %s, %.1f s\033[K", g_get_prgname(), present_stage,
                      (double)(now - start) / G_USEC_PER_SEC);
        painted = true;
    }
    g_mutex_unlock(&lock);
    if (painted)
        (void)fputs("\r\033[K", stderr);
    return NULL;
}

void progress_start(void) {
    if (!painter && !stopping && isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0)
        painter = g_thread_try_new("progress", paint, NULL, NULL);
}

void progress_stage(const char *stage) {
    g_mutex_lock(&lock);
    present_stage = stage;
    g_mutex_unlock(&lock);
}

void progress_stop(void) {
    if (!painter)
        return;
    g_mutex_lock(&lock);
    stopping = true;
    g_cond_signal(&stopped);
    g_mutex_unlock(&lock);
    g_thread_join(g_steal_pointer(&painter));
}
