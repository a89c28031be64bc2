#include "fit/sandbox/sandbox.h"

#include "fit/sandbox/environment.h"
#include "fit/sandbox/keeper.h"
#include "fit/sandbox/landlock.h"
#include "fit/sandbox/loopback.h"
#include "fit/sandbox/places.h"
#include "fit/sandbox/remarks.h"
#include "fit/sandbox/reports.h"
#include "fit/sandbox/shadow.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct protection {
    enum fence fence;
    int namespaces;
};

enum { OVERLAY_NAMESPACES = CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWNET };

/* Best first. Root needs no user namespace, and a container that hides parts of /proc allows no new
 * /proc, so no PID namespace. */
static const struct protection PROTECTIONS[] = {
    {FENCE_OVERLAY, OVERLAY_NAMESPACES | CLONE_NEWPID},
    {FENCE_OVERLAY, OVERLAY_NAMESPACES | CLONE_NEWPID | CLONE_NEWUSER},
    {FENCE_OVERLAY, OVERLAY_NAMESPACES | CLONE_NEWUSER},
    {FENCE_LANDLOCK, 0},
    {FENCE_NONE, 0},
};

struct sandbox {
    struct plan plan;
    pid_t keeper;
    int channel;
    int layer; /* as the trial has it, which may be a file system in memory */
    /* What the reports have said. */
    char *obstacle;
    int exec_error;
    struct paths read_only;
    bool has_started, has_ended, is_cleared, layer_was_full;
    int wait_status;
    bool was_asked_to_stop;
};

static void take_report(struct sandbox *sandbox) {
    struct report report;
    if (!report_receive(sandbox->channel, &report))
        report.kind = REPORT_CLEARED;
    switch (report.kind) {
    case REPORT_UNAVAILABLE:
        g_free(sandbox->obstacle);
        sandbox->obstacle = g_strdup_printf("%s: %s", report.text, g_strerror(report.number));
        break;
    case REPORT_READ_ONLY:
        paths_add(&sandbox->read_only, report.text);
        break;
    case REPORT_LAYER:
        sandbox->layer = report.number;
        break;
    case REPORT_CANNOT_RUN:
        sandbox->exec_error = report.number;
        break;
    case REPORT_STARTED:
        sandbox->has_started = true;
        break;
    case REPORT_LAYER_FULL:
        sandbox->layer_was_full = true;
        break;
    case REPORT_ENDED:
        sandbox->has_ended = true;
        sandbox->wait_status = report.number;
        break;
    case REPORT_CLEARED:
        sandbox->is_cleared = true;
        break;
    }
}

static void sandbox_free(struct sandbox *sandbox) {
    struct plan *plan = &sandbox->plan;
    if (sandbox->layer >= 0)
        close(sandbox->layer);
    if (sandbox->channel >= 0)
        close(sandbox->channel);
    if (sandbox->keeper > 0)
        (void)TEMP_FAILURE_RETRY(waitpid(sandbox->keeper, NULL, 0));
    if (plan->layer.path) {
        layer_remove(&plan->layer); /* in case the keeper was killed */
        close(plan->layer.lock);
    }
    if (plan->addresses)
        freeifaddrs(plan->addresses);
    g_strfreev(plan->command);
    g_strfreev(plan->environment);
    g_free(plan->folder);
    journal_remove(plan);
    g_free(plan->kept_folder);
    g_free(plan->hub_cache);
    g_free(plan->torch_cache);
    g_free(plan->shadow);
    g_free(plan->layer.path);
    g_free(plan->hosts);
    paths_clear(&plan->mounts);
    paths_clear(&plan->likely_places);
    paths_clear(&plan->named_places);
    paths_clear(&sandbox->read_only);
    g_free(sandbox->obstacle);
    g_free(sandbox);
}

static bool fail(GError **error, int number, const char *what) {
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(number), "cannot %s: %s", what,
                g_strerror(number));
    return false;
}

static bool make_plan(struct plan *plan, const struct sandbox_request *request,
                      struct protection protection, GError **error) {
    *plan = (struct plan){
        .fence = protection.fence,
        .namespaces = protection.namespaces & ~(request->allow_network ? CLONE_NEWNET : 0),
        .allow_network = request->allow_network,
        .command = g_strdupv(request->command),
        .environment = environment_silence(g_strdupv(request->environment), request->allow_network),
        .folder = getcwd(NULL, 0),
        .kept_folder = path_resolve(request->kept_folder),
        .output_fd = request->output_fd,
        .error_fd = request->error_fd ? request->error_fd : request->output_fd,
        .hub_cache = environment_hub_cache(request->environment),
        .torch_cache = environment_torch_cache(request->environment),
        .hosts = loopback_hosts(),
    };
    plan->environment = g_environ_setenv(plan->environment, WARDEN_VARIABLE, "", true);
    journal_open(plan);
    if (getifaddrs(&plan->addresses) != 0)
        plan->addresses = NULL;
    if (!plan->folder)
        return fail(error, ENOENT, "find the working directory");
    if (!places_find(plan))
        return fail(error, errno, "read /proc/self/mountinfo");
    if (!layer_make(&plan->layer, plan->kept_folder, error))
        return false;
    if (plan->fence == FENCE_LANDLOCK && landlock_version() > 0)
        shadow_make(plan);
    return true;
}

/* False if no other protection would do better. */
static bool try_to_start(struct sandbox *sandbox, GError **error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(error, errno, "make a socket");
    sandbox->channel = ends[0];
    sandbox->plan.channel = ends[1];
    sandbox->keeper = keeper_start(&sandbox->plan);
    int fork_error = errno;
    close(ends[1]);
    if (sandbox->keeper < 0)
        return fail(error, fork_error, "start a process");
    while (!sandbox->has_started && !sandbox->is_cleared)
        take_report(sandbox);
    g_autofree char *run = g_strconcat("run ", sandbox->plan.command[0], NULL);
    if (sandbox->exec_error)
        return fail(error, sandbox->exec_error, run);
    return sandbox->has_started || sandbox->obstacle || fail(error, ECANCELED, run);
}

struct sandbox *sandbox_start(const struct sandbox_request *request, GError **error) {
    char obstacles[FENCE_NONE + 1][256] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(PROTECTIONS); i++) {
        enum fence fence = PROTECTIONS[i].fence;
        if (fence == FENCE_NONE && !request->no_protection)
            break;
        struct sandbox *sandbox = g_new(struct sandbox, 1);
        *sandbox = (struct sandbox){.channel = -1, .layer = -1, .wait_status = SIGKILL};
        bool may_go_on = make_plan(&sandbox->plan, request, PROTECTIONS[i], error) &&
                         try_to_start(sandbox, error);
        if (sandbox->has_started)
            return sandbox;
        if (may_go_on)
            g_strlcpy(obstacles[fence], sandbox->obstacle, sizeof obstacles[fence]);
        sandbox_free(sandbox);
        if (!may_go_on)
            return NULL;
    }
    if (request->no_protection)
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot start the program (%s)",
                    obstacles[FENCE_NONE]);
    else
        g_set_error(
            error, G_FILE_ERROR, G_FILE_ERROR_PERM,
            "cannot protect your files from the dry run, whose checkpoints would be meaningless: "
            "this system allows neither an overlay (%s) nor Landlock (%s). Allow user namespaces "
            "(in Docker: --security-opt seccomp=unconfined --security-opt apparmor=unconfined), "
            "or run on a copy of your files with --no-protection",
            obstacles[FENCE_OVERLAY], obstacles[FENCE_LANDLOCK]);
    return NULL;
}

bool sandbox_wait(struct sandbox *sandbox, int milliseconds) {
    struct pollfd reports = {sandbox->channel, POLLIN, 0};
    while (!sandbox->is_cleared && poll(&reports, 1, milliseconds) > 0)
        take_report(sandbox);
    return sandbox->is_cleared;
}

void sandbox_stop(struct sandbox *sandbox) {
    sandbox->was_asked_to_stop |= !sandbox->is_cleared;
    send(sandbox->channel, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    while (!sandbox->is_cleared)
        take_report(sandbox);
}

static struct downloads keep_downloads(const struct sandbox *sandbox,
                                       const struct journal *journal) {
    const struct plan *plan = &sandbox->plan;
    if (!plan->allow_network || plan->fence == FENCE_NONE)
        return (struct downloads){0};
    /* By its own path where it has one, so that files can be linked and need no copying. */
    g_autofree char *held = g_strdup_printf("/proc/self/fd/%d", sandbox->layer);
    return downloads_keep(plan, plan->layer.takes_overlay ? plan->layer.path : held, journal);
}

struct sandbox_outcome sandbox_finish(struct sandbox *sandbox) {
    sandbox_stop(sandbox);
    struct aftermath aftermath = {
        .has_failed = sandbox->has_ended && sandbox->wait_status != 0,
        .layer_was_full = sandbox->layer_was_full,
        .read_only = &sandbox->read_only,
        .journal = journal_read(&sandbox->plan),
    };
    aftermath.downloads = keep_downloads(sandbox, &aftermath.journal);
    struct sandbox_outcome outcome = {
        .wait_status = sandbox->wait_status,
        .was_stopped =
            sandbox->was_asked_to_stop && !sandbox->has_ended && !sandbox->layer_was_full,
        .files_are_safe = sandbox->plan.fence != FENCE_NONE,
        .remarks = remarks_on(&sandbox->plan, &aftermath),
    };
    g_hash_table_unref(aftermath.journal.downloads);
    sandbox_free(sandbox);
    return outcome;
}
