#include "output/text/warning.h"

#include "advice/piling_up.h"
#include "output/text/findings.h"

char *warning_text(const struct trend *trend, const char *folder, bool colour) {
    STRINGS_SCOPE;
    const struct process *process = trend->analysis->process;
    struct finding finding = finding_new("growth");
    describe_trend(trend, &finding);

    /* The blank line ends any progress bar. */
    struct screen screen = {.text = g_string_new("\n"), .colour = colour};
    screen_put(&screen, ALARM, "oomtrace: ");
    screen_styled_paragraph(
        &screen, ALARM,
        phrase("warning: %s: %s%s", finding.title, finding.headline,
               process_rank(process) ? phrase(" [%s]", phrase_process(process)) : ""));
    struct parts *parts = parts_new(colour);
    add_finding(parts, trend->analysis, &finding);
    parts_put_all(parts, &screen);
    /* A report would otherwise be of a failure that the program has got past. */
    g_autofree char *quoted = g_shell_quote(folder);
    screen_line(&screen, PLAIN, "  More  oomtrace-replay %s%s",
                process_has_failed(process) ? "--at end " : "", quoted);
    screen_line(&screen, FAINT,
                "  A cache that stops filling in time is no trouble. OOMTRACE_WARN=0 "
                "turns this warning off.");
    parts_free(parts);
    finding_clear(&finding);
    return g_string_free(screen.text, false);
}
