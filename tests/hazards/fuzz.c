/* A libFuzzer target for the whole analyser. With CUT_STEP set, it takes each input cut at every
 * multiple of that, and prints how many of the pieces gave a report. With SIDECAR_OPENING set, each
 * input is the second line of the symbols of ./fuzzed.oomtrace. */
#include "output/diff/json.h"
#include "output/diff/text.h"
#include "output/export/folded.h"
#include "output/export/perfetto.h"
#include "output/export/snapshot.h"
#include "output/html/html.h"
#include "output/json/json.h"
#include "output/text/text.h"
#include "output/whatif/json.h"
#include "output/whatif/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* ASan cannot see a read past the end of a mapped file, so the analyser gets a copy on the heap. */
GBytes *__wrap_g_mapped_file_get_bytes(GMappedFile *file) {
    return g_bytes_new(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
}

static void ask_what_if(const struct run *run, size_t choice) {
    static const char *const confs[] = {
        "", "expandable_segments:True", "max_split_size_mb:20,roundup_power2_divisions:4",
        "per_process_memory_fraction:0.5,garbage_collection_threshold:0.1"};
    struct allocator_settings settings;
    allocator_settings_parse(confs[choice % G_N_ELEMENTS(confs)], &settings, NULL);
    const struct refusal *failure = run_main_failure(run);
    struct whatif whatif =
        whatif_ask(allocator_case_of(run->processes->pdata[0],
                                     failure ? MAX(failure->origin.device, 0) : 0, failure),
                   choice % 7 ? &settings : NULL, (choice % 3) << 30);
    g_free(whatif_text(&whatif, false));
    g_free(whatif_json(&whatif));
}

static void export_and_compare(const struct scene *scene, struct report_options options) {
    STRINGS_SCOPE;
    g_autoptr(GPtrArray) notes = g_ptr_array_new();
    struct export export = {scene, options.top, fopen("/dev/null", "w"), notes};
    export_snapshot(&export);
    export_perfetto(&export);
    export_folded(&export);
    (void)fclose(export.file);
    struct scene *end = scene_new(scene->run, (struct moment){AT_END, 0}, NULL);
    struct difference difference = difference_between(scene, end);
    g_free(diff_text(&difference, options));
    g_free(diff_json(&difference, options));
    difference_clear(&difference);
    scene_free(end);
}

static bool analyse_file(const char *path, size_t size) {
    g_autoptr(GError) error = NULL;
    struct run *run = run_load(path, &error);
    if (!run)
        return false;
    /* The size picks the moment and the options, so that an input always takes the same path. */
    struct moment moment = {size % (AT_TIME + 1), size};
    struct report_options options = {.top = size % 3 * 2, .native = size % 5 == 0};
    struct diagnosis *diagnosis = diagnose(run, moment, run_main_failure(run));
    g_free(report_text(diagnosis, options));
    g_free(report_json(diagnosis, options));
    if (size % 7 == 1) /* it is by far the slowest */
        g_free(report_html(diagnosis, options));
    if (size % 7 == 0)
        export_and_compare(diagnosis->scene, options);
    diagnosis_free(diagnosis);
    ask_what_if(run, size);
    run_free(run);
    return true;
}

static bool analyse(const uint8_t *data, size_t size) {
    int fd = memfd_create("trace", 0);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    bool gave_report = analyse_file(path, size);
    close(fd);
    return gave_report;
}

/* The checksum is made to match, or no mutation would get past it. */
static void analyse_symbols(const char *opening, const uint8_t *data, size_t size) {
    g_autofree char *body = g_strndup((const char *)data, size);
    g_autofree char *checksum = g_compute_checksum_for_string(G_CHECKSUM_MD5, body, -1);
    g_autofree char *text = g_strdup_printf("%s\"md5\":\"%s\"}\n%s", opening, checksum, body);
    if (!g_file_set_contents_full("fuzzed.symbols", text, -1, G_FILE_SET_CONTENTS_NONE, 0600,
                                  NULL) ||
        !analyse_file("fuzzed.oomtrace", size))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *opening = getenv("SIDECAR_OPENING");
    if (opening) {
        analyse_symbols(opening, data, size);
        return 0;
    }
    const char *setting = getenv("CUT_STEP");
    if (!setting) {
        analyse(data, size);
        return 0;
    }
    size_t step = strtoul(setting, NULL, 10), reports = 0;
    for (size_t length = 0; length <= size; length += step)
        reports += analyse(data, length);
    printf("%zu\n", reports);
    return 0;
}
