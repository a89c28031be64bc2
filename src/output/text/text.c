#include "output/text/text.h"

#include "output/text/findings.h"
#include "output/text/first_screen.h"
#include "output/text/inventory.h"
#include "output/text/other_processes.h"
#include "output/text/run.h"
#include "output/text/stacks.h"

static void put_later_findings(struct screen *screen, const struct diagnosis *diagnosis) {
    const GArray *findings = diagnosis->findings;
    for (guint i = 1; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        screen_section(screen, phrase("Also: %s", finding->headline ?: finding->cause));
        struct parts *parts = parts_new(screen->colour);
        add_finding(parts, diagnosis->analysis, finding);
        parts_put_all(parts, screen);
        parts_free(parts);
    }
}

static void put_site(struct screen *screen, const char *title, const struct process *process,
                     struct trace_site site, bool native) {
    const GArray *stack = catalog_stack(process->catalog, site);
    if (stack->len == 0)
        return;
    screen_section(screen, phrase("Stack of the %s, innermost first", title));
    put_stack(screen, process, stack, site.python_stack || !native);
    if (native && site.python_stack) {
        screen_section(screen, "Its native stack");
        put_stack(screen, process, catalog_native_stack(process->catalog, site.native_stack),
                  false);
    }
}

char *report_text(const struct diagnosis *diagnosis, struct report_options options) {
    STRINGS_SCOPE;
    const struct scene *scene = diagnosis->scene;
    struct screen screen = {.text = g_string_new(NULL), .colour = options.colour};
    struct parts *parts = first_screen_parts(diagnosis, options);
    parts_put_fitted(parts, &screen, FIRST_SCREEN_LINES);
    if (!options.first_screen_only)
        parts_put_overflow(parts, &screen);
    parts_free(parts);
    if (options.first_screen_only)
        return g_string_free(screen.text, false);

    put_who_failed(&screen, scene);
    if (scene->lead)
        put_inventory(&screen, scene, scene->lead_state, scene->lead, options);
    if (scene->kind == AT_FAILURE)
        put_site(&screen, "failed request", scene->failure->process, scene->failure->site,
                 options.native);
    else if (scene->kind == AT_ERROR)
        put_site(&screen, "call that saw the error", scene->broken, scene->broken->sticky.site,
                 options.native);
    put_later_findings(&screen, diagnosis);
    put_cards(&screen, scene, options);
    put_process(&screen, scene, scene->lead_state, 0, options);
    put_other_processes(&screen, scene, options);
    return g_string_free(screen.text, false);
}
