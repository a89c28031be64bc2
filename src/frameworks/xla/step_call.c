#include "frameworks/xla/step_call.h"

#include "base/phrase.h"
#include "load/quotes.h"

#include <string.h>

enum { LONGEST_STATEMENT_LINES = 12 };

static bool passes_through_an_operation(const GArray *stack, const struct frame *user) {
    static const char *const folders[] = {"/jax/_src/numpy/", "/jax/_src/lax/", "/jax/_src/nn/",
                                          "/jax/_src/random", "/jax/_src/dispatch.py"};
    FOR_EACH(const struct frame, frame, stack) {
        if (frame == user)
            break;
        for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
            if (strstr(frame->file ?: "", folders[i]))
                return true;
    }
    return false;
}

static int depth_change(char letter) { return !!strchr("([{", letter) - !!strchr(")]}", letter); }

/* From that line on, without comments or spaces, until its brackets close. The caller frees it. */
static char *statement_at(const struct process *process, struct frame frame) {
    GString *text = g_string_new(NULL);
    int depth = 0;
    for (int i = 0; i == 0 || (depth > 0 && i < LONGEST_STATEMENT_LINES); i++, frame.line++) {
        g_autofree char *line = process_source_line(process, &frame);
        for (const char *next = line; next && *next && *next != '#'; next++) {
            depth += depth_change(*next);
            if (!g_ascii_isspace(*next))
                g_string_append_c(text, *next);
        }
    }
    return g_string_free(text, false);
}

/* Cuts at the commas that are in no bracket. NULL if the text closes one that it did not open. */
static char **split_arguments(char *text) {
    int depth = 0;
    for (char *next = text; *next; next++) {
        if ((depth += depth_change(*next)) < 0)
            return NULL;
        if (*next == ',' && depth == 0)
            *next = '\n';
    }
    return g_strsplit(text, "\n", -1);
}

static void read_assignment(const char *statement, const char *function, struct step_call *call) {
    g_autoptr(GRegex) assignment =
        g_regex_new("^([\\w.,()]+)=([\\w.]+)\\((.*)\\)$", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(assignment, statement, 0, &match))
        return;
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    const char *callee = parts[2], *dot = strrchr(callee, '.');
    /* Another call among the arguments may have been the step. */
    if (strcmp(dot ? dot + 1 : callee, function) != 0 && strchr(parts[3], '('))
        return;
    g_auto(GStrv) targets = g_strsplit_set(parts[1], ",()", -1);
    g_auto(GStrv) arguments = split_arguments(parts[3]);
    const char *positions = NULL;
    unsigned count = 0;
    for (unsigned i = 0; arguments && arguments[i]; i++) {
        if (!*arguments[i] || !g_strv_contains((const char *const *)targets, arguments[i]))
            continue;
        call->replaced =
            count ? phrase("%s and %s", call->replaced, arguments[i]) : phrase("%s", arguments[i]);
        positions = count++ ? phrase("%s, %u", positions, i) : phrase("%u", i);
    }
    if (count && !dot && !strchr(statement, '*'))
        call->positions = count > 1 ? phrase("(%s)", positions) : positions;
}

struct step_call step_call_of(const struct analysis *analysis, const struct budget *budget) {
    struct step_call call = {0};
    const char *name = budget->step.name;
    if (!name || budget->is_past)
        return call;
    const char *function = g_str_has_prefix(name, "jit_") ? name + strlen("jit_") : name;
    const GArray *stack =
        catalog_python_stack(analysis->catalog, analysis->request->site.python_stack);
    struct place place = place_of(analysis->catalog, stack);
    call.is_one_operation = passes_through_an_operation(stack, place.user);
    if (call.is_one_operation || !place.user || place.library)
        return call;
    /* Much of jax.numpy is compiled functions, which leave no frame once they have run before. */
    g_autofree char *statement = statement_at(analysis->process, *place.user);
    g_autofree char *escaped = g_regex_escape_string(function + strspn(function, "_"), -1);
    call.is_one_operation = g_regex_match_simple(
        phrase("\\b(jnp|jax|lax|nn)(\\.\\w+)*\\.%s\\(", escaped), statement, G_REGEX_RAW, 0);
    if (!call.is_one_operation)
        read_assignment(statement, function, &call);
    return call;
}
