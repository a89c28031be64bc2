#include "follow/followed_run.h"

#include "follow/leak_verdicts.h"
#include "load/run.h"

/* To find the newest of many runs takes a look at every trace, so it is done less often. */
enum { SEARCH_REST_FACTOR = 200, LONGEST_SEARCH_REST_US = 30 * G_USEC_PER_SEC };

struct source {
    const char *path;
    char *run_folder; /* where its traces were last found, if it is a folder */
    GError *problem;
    int64_t next_search_us;
};

struct followed_run *followed_run_new(const char *const *paths, size_t count,
                                      const struct filter *filter) {
    struct followed_run *run = g_new(struct followed_run, 1);
    *run = (struct followed_run){.followers =
                                     g_ptr_array_new_with_free_func((GDestroyNotify)follower_free),
                                 .filter = filter,
                                 .past_incidents = incidents_new(),
                                 .sources = g_array_new(false, false, sizeof(struct source))};
    for (size_t i = 0; i < count; i++)
        g_array_append_vals(run->sources, &(struct source){.path = paths[i]}, 1);
    return run;
}

void followed_run_free(struct followed_run *run) {
    FOR_EACH(struct source, source, run->sources) {
        g_free(source->run_folder);
        g_clear_error(&source->problem);
    }
    g_array_unref(run->sources);
    g_array_unref(run->past_incidents);
    g_ptr_array_unref(run->followers);
    g_free(run);
}

bool followed_run_is_live(const struct followed_run *run) {
    FOR_EACH(const struct follower, follower, run->followers)
        if (follower->is_live)
            return true;
    return false;
}

bool followed_run_needs_second_look(const struct followed_run *run) {
    enum { A_MOMENT_US = 10 * G_USEC_PER_SEC };
    FOR_EACH(const struct follower, follower, run->followers)
        if (follower->process && !follower->is_live &&
            follower->process->header.ending == ENDING_NONE &&
            process_over_at_us(follower->process) + A_MOMENT_US > (uint64_t)g_get_real_time())
            return true;
    return false;
}

const char *followed_run_path(const struct followed_run *run) {
    return g_array_index(run->sources, struct source, 0).path;
}

void followed_run_list_problems(const struct followed_run *run, GPtrArray *problems) {
    FOR_EACH(const struct source, source, run->sources)
        if (source->problem)
            g_ptr_array_add(problems, source->problem->message);
    FOR_EACH(const struct follower, follower, run->followers)
        if (follower->problem)
            g_ptr_array_add(problems, follower->problem->message);
}

/* NULL if there are none. */
static GPtrArray *traces_of(struct source *source, bool is_live) {
    int64_t start_us = g_get_monotonic_time();
    bool stays = source->run_folder && (is_live || start_us < source->next_search_us) &&
                 g_file_test(source->run_folder, G_FILE_TEST_IS_DIR);
    g_clear_error(&source->problem);
    GPtrArray *traces =
        run_find_traces(stays ? source->run_folder : source->path, &source->problem);
    if (stays)
        return traces;
    int64_t end_us = g_get_monotonic_time();
    source->next_search_us =
        end_us + MIN(SEARCH_REST_FACTOR * (end_us - start_us), LONGEST_SEARCH_REST_US);
    g_clear_pointer(&source->run_folder, g_free);
    if (traces && g_file_test(source->path, G_FILE_TEST_IS_DIR))
        source->run_folder = g_path_get_dirname(traces->pdata[0]);
    return traces;
}

static void stop_following(struct followed_run *run, guint index) {
    const struct follower *follower = run->followers->pdata[index];
    incidents_add_all(run->past_incidents, follower->incidents);
    run->past_failure_count += follower->failure_count;
    g_ptr_array_remove_index(run->followers, index);
}

static void find_traces(struct followed_run *run) {
    bool is_live = followed_run_is_live(run);
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) unfollowed = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH(struct source, source, run->sources) {
        g_autoptr(GPtrArray) traces = traces_of(source, is_live);
        for (guint i = 0; traces && i < traces->len; i++) {
            g_ptr_array_add(found, g_strdup(traces->pdata[i]));
            g_hash_table_add(unfollowed, found->pdata[found->len - 1]);
        }
    }
    for (guint i = run->followers->len; i-- > 0;)
        if (!g_hash_table_remove(unfollowed, ((struct follower *)run->followers->pdata[i])->path))
            stop_following(run, i);
    FOR_EACH(const char, path, found)
        if (g_hash_table_remove(unfollowed, path))
            g_ptr_array_add(run->followers, follower_new(path, run->filter));
}

bool followed_run_update(struct followed_run *run, int64_t deadline_us) {
    if (run->updated == run->followers->len) {
        find_traces(run);
        run->updated = 0;
    }
    while (run->updated < run->followers->len) {
        struct follower *follower = run->followers->pdata[run->updated++];
        follower_update(follower);
        leak_verdicts_update(follower, run->followers->len);
        run->has_had_traces |= follower->process != NULL;
        if (g_get_monotonic_time() > deadline_us)
            break;
    }
    bool is_over = run->updated == run->followers->len;
    run->has_had_round |= is_over;
    return is_over;
}
