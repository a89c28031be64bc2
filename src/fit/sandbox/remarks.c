#include "fit/sandbox/remarks.h"

#include "base/phrase.h"
#include "fit/sandbox/landlock.h"

static void add(GPtrArray *remarks, const char *text) { g_ptr_array_add(remarks, g_strdup(text)); }

static void explain_failure(GPtrArray *remarks, const struct plan *plan,
                            const struct aftermath *aftermath) {
    const struct paths *read_only = aftermath->read_only;
    if (aftermath->journal.lacked_network && !plan->allow_network) {
        add(remarks, "The program needs something that is not on this machine, and the network is "
                     "off in a dry run. Add --allow-network to let it download.");
    } else if (plan->fence == FENCE_LANDLOCK) {
        add(remarks, "This system forbids overlays, so writes were refused, but for those by a "
                     "relative path, to small or new files, and to TMPDIR and the caches. If that "
                     "is why the program failed, give it a relative output folder, or allow user "
                     "namespaces.");
        if (!landlock_opens_shared_memory())
            add(remarks, "Writes to /dev/shm were refused too, since it holds files of yours. A "
                         "DataLoader then needs num_workers=0.");
    } else if (plan->fence == FENCE_OVERLAY && aftermath->journal.was_refused) {
        add(remarks, "The layer that protects your files could not take a change that the program "
                     "made. That can happen beside a mount point, and to what has another owner or "
                     "group. Give the program a new output folder, such as one in /tmp.");
    }
    if (read_only->count)
        add(remarks, phrase("The dry run could not write to %s%s, which takes no overlay.",
                            read_only->items[0], read_only->count > 1 ? ", among others" : ""));
}

GPtrArray *remarks_on(const struct plan *plan, const struct aftermath *aftermath) {
    GPtrArray *remarks = g_ptr_array_new_with_free_func(g_free);
    const struct downloads *downloads = &aftermath->downloads;
    if (plan->fence == FENCE_NONE)
        add(remarks, "The program ran with no protection. What it wrote is real, and its "
                     "checkpoints are meaningless: delete them before a real run.");
    if (aftermath->layer_was_full) {
        g_autofree char *parent = g_path_get_dirname(plan->layer.path);
        bool is_in_memory = plan->fence == FENCE_OVERLAY && !plan->layer.takes_overlay;
        add(remarks,
            phrase("The program was stopped before what it wrote filled %s%s. Name a "
                   "folder on a local disk with more room in TMPDIR.",
                   is_in_memory ? "the memory" : "the disk of ", is_in_memory ? "" : parent));
    }
    if (aftermath->has_failed)
        explain_failure(remarks, plan, aftermath);
    if (downloads->kept)
        add(remarks,
            phrase("Kept %s (%s) in your caches.", phrase_count(downloads->kept, "downloaded file"),
                   phrase_bytes(downloads->kept_bytes)));
    if (downloads->lost)
        add(remarks, phrase("Did not keep %s: only unchanged files in the caches of Hugging Face "
                            "and PyTorch are kept.",
                            phrase_count(downloads->lost, "downloaded file")));
    return remarks;
}
