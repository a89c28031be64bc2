/* Runs a program so that it changes none of the user's files, reaches no network and no real GPU,
 * and does not outlive this process. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct sandbox_request {
    char **command, **environment;
    /* An existing folder, by its absolute path, whose writes are real: traces and notes go there.
     */
    const char *kept_folder;
    int output_fd;      /* for the program's stdout; its stdin is empty */
    int error_fd;       /* for its stderr; 0 means output_fd */
    bool allow_network; /* --allow-network */
    bool no_protection; /* --no-protection: go on with whatever protection is to be had */
};

struct sandbox_outcome {
    int wait_status;     /* the command's, as from waitpid */
    bool was_stopped;    /* sandbox_stop ended it */
    bool files_are_safe; /* false only with no_protection */
    /* Sentences for the user, such as that downloads were kept, or that writes were refused. */
    GPtrArray *remarks;
};

struct sandbox;

/* Null, with a message that names the cause and the way out, if there is no protection to be had or
 * the command cannot be started. */
struct sandbox *sandbox_start(const struct sandbox_request *request, GError **error);
/* Waits that long at most, and says whether the command has ended. A signal ends the wait. */
bool sandbox_wait(struct sandbox *sandbox, int milliseconds);
/* Kills the command and all that it started. */
void sandbox_stop(struct sandbox *sandbox);
/* Kills what is left, keeps the downloads, throws the rest away, and frees the sandbox. */
struct sandbox_outcome sandbox_finish(struct sandbox *sandbox);
