#include "cli/replay/full_screen.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* The other screen, no cursor, and no wrapping, in case the terminal finds a character wider. */
#define TAKE "\033[?1049h\033[?25l\033[?7l"
#define GIVE_BACK "\033[0m\033[?7h\033[?25h\033[?1049l"

enum { USUAL_WIDTH = 80, USUAL_HEIGHT = 24, PATIENCE_S = 2 };

static struct termios modes_before;
static volatile sig_atomic_t is_taken, needs_redraw, should_suspend;
static bool has_keys;
static sigset_t while_waiting; /* the mask; at other times, signals that only set a flag wait */
static char *drawn;

/* A terminal that is not the controlling one has no background. */
static bool is_in_foreground(void) {
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);
    return foreground <= 0 || foreground == getpgrp();
}

bool full_screen_is_possible(void) {
    const char *term = g_getenv("TERM");
    return isatty(STDOUT_FILENO) && g_strcmp0(term, "dumb") != 0 && is_in_foreground();
}

/* Another program may have left the terminal non-blocking. */
static bool put(const char *text) {
    for (size_t left = strlen(text); left;) {
        ssize_t written = write(STDOUT_FILENO, text, left);
        if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        else if (written < 0 && errno != EINTR)
            return false;
        text += MAX(written, 0);
        left -= (size_t)MAX(written, 0);
    }
    return true;
}

/* A signal handler calls it. It drops unread keys, which the shell would take for a command. */
static void give_back(void) {
    if (!is_taken)
        return;
    /* After a SIGSTOP the shell has the terminal, in modes of its own. */
    if (is_in_foreground()) {
        tcsetattr(STDOUT_FILENO, TCSANOW, &modes_before);
        tcflush(STDOUT_FILENO, TCIFLUSH);
    }
    put(GIVE_BACK);
    is_taken = false;
}

static void take(void) {
    if (!is_taken)
        tcgetattr(STDOUT_FILENO, &modes_before);
    is_taken = true;
    struct termios modes = modes_before;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
    put(TAKE);
}

/* A terminal that takes no output, as after Ctrl-S, must not make the command unkillable. */
static void on_fatal_signal(int number) {
    sigset_t only_alarm;
    sigemptyset(&only_alarm);
    sigaddset(&only_alarm, SIGALRM);
    (void)signal(SIGALRM, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only_alarm, NULL);
    alarm(PATIENCE_S);
    give_back();
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static void on_other_signal(int number) {
    needs_redraw = true;
    should_suspend |= number == SIGTSTP;
}

/* One that the parent has turned off stays so, as under nohup. */
static void handle(int number, void (*handler)(int)) {
    struct sigaction before, action = {.sa_handler = handler};
    sigfillset(&action.sa_mask);
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(number, &action, NULL);
}

bool full_screen_begin(void) {
    static const int fatal[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2,
                                SIGPIPE, SIGXCPU, SIGABRT, SIGBUS,  SIGSEGV, SIGTRAP};
    static const int others[] = {SIGWINCH, SIGCONT, SIGTSTP};
    sigset_t deferred;
    sigemptyset(&deferred);
    for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++)
        handle(fatal[i], on_fatal_signal);
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        sigaddset(&deferred, others[i]);
        handle(others[i], on_other_signal);
    }
    sigprocmask(SIG_BLOCK, &deferred, &while_waiting);
    (void)atexit(give_back);
    has_keys = isatty(STDIN_FILENO);
    return has_keys;
}

void full_screen_size(int *width, int *height) {
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    *width = size.ws_col ?: USUAL_WIDTH;
    *height = size.ws_row ?: USUAL_HEIGHT;
}

/* Only the lines that have changed are sent, so nothing flickers and text can be selected. */
void full_screen_draw(const char *text) {
    if (!is_in_foreground())
        return;
    if (!drawn || !is_taken) {
        take();
        g_clear_pointer(&drawn, g_free);
    }
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_auto(GStrv) before = g_strsplit(drawn ?: "", "\n", -1);
    guint count = g_strv_length(lines), count_before = g_strv_length(before);
    g_autoptr(GString) changes = g_string_new(drawn ? "" : "\033[H\033[J");
    /* What follows the last newline is no line. */
    for (guint i = 0; i + 1 < MAX(count, count_before); i++) {
        const char *line = i < count ? lines[i] : "";
        if (strcmp(line, i < count_before ? before[i] : "") != 0)
            g_string_append_printf(changes, "\033[%u;1H\033[K%s", i + 1, line);
    }
    g_free(drawn);
    drawn = g_strdup(text);
    if (!put(changes->str) || !isatty(STDOUT_FILENO))
        exit(EXIT_FAILURE); /* the terminal has gone, and SIGHUP was ignored */
}

static void suspend(void) {
    sigset_t mask;
    should_suspend = false;
    give_back();
    (void)signal(SIGTSTP, SIG_DFL);
    (void)raise(SIGTSTP);
    sigprocmask(SIG_SETMASK, &while_waiting, &mask);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    handle(SIGTSTP, on_other_signal);
}

/* Takes one key off the front. Terminals differ in what they send for some. */
static enum key take_key(GString *typed) {
    static const struct {
        const char *bytes;
        enum key key;
    } keys[] = {
        {"q", KEY_QUIT},          {"Q", KEY_QUIT},        {"s", KEY_SORT},
        {"\f", KEY_REDRAW},       {"k", KEY_UP},          {"\033[A", KEY_UP},
        {"\033OA", KEY_UP},       {"j", KEY_DOWN},        {"\033[B", KEY_DOWN},
        {"\033OB", KEY_DOWN},     {" ", KEY_PAGE_DOWN},   {"\033[6~", KEY_PAGE_DOWN},
        {"\033[5~", KEY_PAGE_UP}, {"g", KEY_FIRST},       {"\033[H", KEY_FIRST},
        {"\033OH", KEY_FIRST},    {"\033[1~", KEY_FIRST}, {"G", KEY_LAST},
        {"\033[F", KEY_LAST},     {"\033OF", KEY_LAST},   {"\033[4~", KEY_LAST},
    };
    /* All of an unknown sequence goes, since F2's, for one, ends in Q. */
    size_t length = 1;
    if (g_str_has_prefix(typed->str, "\033[") || g_str_has_prefix(typed->str, "\033O"))
        length = MIN(typed->len, 3 + strspn(typed->str + 2, "0123456789;"));
    enum key key = KEY_NONE;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (strlen(keys[i].bytes) == length && g_str_has_prefix(typed->str, keys[i].bytes))
            key = keys[i].key;
    g_string_erase(typed, 0, (gssize)length);
    return key;
}

/* Returns false once the deadline has come. */
static bool read_keys(GString *typed, int64_t deadline_us) {
    int64_t left_us = MAX(deadline_us - g_get_monotonic_time(), 0);
    struct timespec timeout = {left_us / G_USEC_PER_SEC, left_us % G_USEC_PER_SEC * 1000};
    struct pollfd input = {has_keys && is_taken && is_in_foreground() ? STDIN_FILENO : -1,
                           .events = POLLIN};
    int ready = ppoll(&input, 1, &timeout, &while_waiting);
    if (ready > 0) {
        char bytes[4096];
        ssize_t count = read(STDIN_FILENO, bytes, sizeof bytes);
        has_keys = count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
        g_string_append_len(typed, bytes, MAX(count, 0));
    }
    return ready != 0;
}

static enum key next_key(int64_t deadline_us) {
    static GString *typed;
    typed = typed ?: g_string_new(NULL);
    do {
        if (should_suspend)
            suspend();
        if (needs_redraw)
            return KEY_REDRAW;
        while (typed->len) {
            enum key key = take_key(typed);
            if (key != KEY_NONE)
                return key;
        }
    } while (read_keys(typed, deadline_us));
    return KEY_NONE;
}

enum key full_screen_wait(int64_t deadline_us) {
    enum key key = next_key(deadline_us);
    if (key == KEY_REDRAW) {
        needs_redraw = false;
        g_clear_pointer(&drawn, g_free);
    }
    return key;
}
