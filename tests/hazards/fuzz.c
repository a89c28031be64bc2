/* A libFuzzer target for the whole analyser. With CUT_STEP set, it takes each input cut at every
 * multiple of that, and prints how many of the pieces gave a report. */
#include "export/export.h"
#include "report/diff.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* ASan cannot see a read past the end of a mapped file, so the analyser gets a copy on the heap. */
GBytes *__wrap_g_mapped_file_get_bytes(GMappedFile *file) {
    return g_bytes_new(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
}

static void export_and_compare(const struct scene *scene, struct report_options options) {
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

static bool analyse(const uint8_t *data, size_t size) {
    int fd = memfd_create("trace", 0);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(GError) error = NULL;
    struct run *run = run_load(path, &error);
    close(fd);
    if (!run)
        return false;
    /* The size picks the moment and the options, so that an input always takes the same path. */
    struct moment moment = {size % (AT_TIME + 1), size};
    struct report_options options = {.top = size % 3 * 2, .native = size % 5 == 0};
    struct scene *scene = scene_new(run, moment, run_main_failure(run));
    g_free(report_text(scene, options));
    g_free(report_json(scene, options));
    if (size % 7 == 1) /* it is by far the slowest */
        g_free(report_html(scene, options));
    if (size % 7 == 0)
        export_and_compare(scene, options);
    scene_free(scene);
    run_free(run);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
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
