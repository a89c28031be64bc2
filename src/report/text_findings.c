#include "report/text_findings.h"

#include "diagnose/caveats.h"
#include "diagnose/findings.h"
#include "diagnose/phrases.h"

enum { TEXT_COLUMN = 8 };

static void put_labelled(struct page *page, const char *label, const char *number,
                         const char *text) {
    page_put(page, STRONG, "  %s", label);
    page_move_to(page, TEXT_COLUMN);
    page_put(page, PLAIN, "%s", number);
    page_paragraph(page, text);
}

void put_findings(struct page *page, const struct scene *scene) {
    g_autoptr(GArray) findings = findings_for(scene);
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        page_end_line(page);
        put_labelled(page, i == 0 ? "Why" : "Also", "", finding->summary);
        for (guint j = 0; j < finding->evidence->len; j++)
            put_labelled(page, "", "", finding->evidence->pdata[j]);
        for (guint j = 0; j < finding->advice->len; j++)
            put_labelled(page, j == 0 ? "Try" : "", phrase("%u. ", j + 1),
                         finding->advice->pdata[j]);
    }
    g_autoptr(GPtrArray) caveats = caveats_for(scene);
    if (findings->len == 0 && caveats->len)
        page_end_line(page);
    for (guint i = 0; i < caveats->len; i++)
        put_labelled(page, i == 0 ? "Note" : "", "", caveats->pdata[i]);
}
