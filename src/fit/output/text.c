#include "fit/output/text.h"

#include "base/numbers.h"
#include "fit/output/parts.h"
#include "output/screen.h"
#include "words/phrases.h"

#include <string.h>

enum { TEXT_COLUMN = 11, MOST_DOUBTS = 6, SMALLEST_PART_SHARE = 200 };

static void row(struct screen *screen, const char *label, const char *text) {
    screen_put(screen, STRONG, "  %s", label);
    screen_move_to(screen, TEXT_COLUMN);
    screen_paragraph(screen, text);
}

static const char *joined(const GPtrArray *texts, const char *last_word) {
    const char *list = "";
    for (guint i = 0; i < texts->len; i++)
        list = phrase("%s%s%s", list,
                      i == 0               ? ""
                      : i + 1 < texts->len ? ", "
                                           : last_word,
                      (const char *)texts->pdata[i]);
    return list;
}

static const char *card_words(const struct job *job) {
    const struct gpu_model *gpu = &job->gpu;
    const char *size = phrase_bytes(gpu->capacity);
    if (job->gpu_count > 1)
        return phrase("%u x %s (%s each)", job->gpu_count, gpu->name, size);
    /* Names are read letter by letter. */
    return gpu->key ? phrase("%s %s (%s)", strchr("AHLR", *gpu->name) ? "an" : "a", gpu->name, size)
                    : phrase("a card of %s", size);
}

static const char *need_words(const struct judgement *judgement) {
    return phrase("%s%s", judgement->is_whole ? "" : "at least ",
                  phrase_bytes(judgement->need.bytes));
}

static const char *headline(const struct answer *answer) {
    const struct judgement *judgement = &answer->chosen->judgement;
    const char *card = card_words(answer->job), *value = answer->chosen->value;
    const char *with = value ? phrase(" with %s=%s", answer->candidates->name, value) : "";
    if (judgement->verdict == FITS)
        return phrase("it fits %s%s, with %s to spare", card, with,
                      phrase_bytes(answer->job->gpu.capacity - judgement->need.bytes));
    if (judgement->failed_on_host)
        return phrase("it does not fit%s: pinned host memory ran out, not the card's", with);
    if (judgement->verdict == DOES_NOT_FIT)
        return phrase("it does not fit %s%s%s: it needs %s", card, value ? ", even" : "", with,
                      need_words(judgement));
    return phrase("cannot tell whether it fits %s%s%s", card, with,
                  judgement->need.bytes
                      ? phrase(": what ran needs %s%s", judgement->need.uncertainty ? "up to " : "",
                               phrase_bytes(judgement->need.bytes))
                      : "");
}

static const char *outcome_words(const struct judgement *judgement) {
    if (judgement->error)
        return "failed";
    if (judgement->verdict == CANNOT_TELL)
        return "cannot tell";
    return phrase("%s%s", need_words(judgement), judgement->verdict == FITS ? "" : ", too much");
}

static int by_value(const void *left, const void *right) {
    double a = g_ascii_strtod((*(struct trial *const *)left)->value, NULL);
    double b = g_ascii_strtod((*(struct trial *const *)right)->value, NULL);
    return (a > b) - (a < b);
}

static void put_trials(struct screen *screen, const struct answer *answer) {
    if (!answer->candidates->name)
        return;
    g_autoptr(GPtrArray) trials = g_ptr_array_new();
    int width = 0;
    FOR_EACH(struct trial, trial, answer->trials) {
        g_ptr_array_add(trials, trial);
        width = MAX(width, printable_width(trial->value));
    }
    if (answer->candidates->are_numbers)
        g_ptr_array_sort(trials, by_value);
    row(screen, "Tried", answer->candidates->name);
    FOR_EACH(const struct trial, trial, trials) {
        screen_move_to(screen, TEXT_COLUMN + 2 + width - printable_width(trial->value));
        screen_line(screen, trial == answer->chosen ? STRONG : PLAIN, "%s: %s", trial->value,
                    outcome_words(&trial->judgement));
    }
    const struct trial *open = answer->open_above;
    if (open && answer->chosen->judgement.verdict == FITS) {
        const struct judgement *judgement = &open->judgement;
        row(screen, "",
            phrase("%s may fit too. %s", open->value,
                   judgement->is_whole ? g_array_index(judgement->doubts, struct doubt, 0).text
                                       : judgement->how_it_ended));
    }
}

static void put_peak(struct screen *screen, const struct need *need,
                     const struct process_notes *told) {
    const char *stage = told ? stage_at(told, need->peak.time_ns) : NULL;
    const char *card = need->cards_used < 2 ? ""
                       : need->rank
                           ? phrase(" on the fullest card, rank %s's", need->rank)
                           : phrase(" on the fullest card, %s", phrase_device(need->device));
    row(screen, "Needs",
        phrase("%s%s. At the peak%s%s:", phrase_bytes(need->bytes), card,
               !stage                              ? ""
               : g_str_has_prefix(stage, "after ") ? ", "
                                                   : ", in ",
               stage ?: ""));
    g_autoptr(GArray) parts = parts_of(need);
    uint64_t rest = 0;
    FOR_EACH(const struct part, part, parts) {
        if (part->bytes < need->bytes / SMALLEST_PART_SHARE) {
            rest += part->bytes;
            continue;
        }
        screen_move_to(screen, TEXT_COLUMN);
        screen_line(screen, PLAIN, "%12s  %s", phrase_bytes(part->bytes), part->words);
    }
    if (rest) {
        screen_move_to(screen, TEXT_COLUMN);
        screen_line(screen, PLAIN, "%12s  the rest", phrase_bytes(rest));
    }
    if (need->peak.line)
        row(screen, "",
            phrase("The largest share, %s, is from %s.", phrase_bytes(need->peak.line_bytes),
                   need->peak.line));
    if (need->pinned >= GIB / 4)
        row(screen, "", phrase("It also pins %s of the host's RAM.", phrase_bytes(need->pinned)));
}

static void put_smallest(struct screen *screen, const struct job *job, const struct need *need) {
    const struct gpu_model *smallest = smallest_model_for(need, &job->gpu);
    if (!smallest)
        row(screen, "Card", "No listed card is large enough.");
    else if (smallest->key == job->gpu.key)
        row(screen, "Card", "No smaller listed card would do.");
    else
        row(screen, "Card",
            phrase("The smallest listed one with room for this is the %s (%s); --gpu %s checks it.",
                   smallest->name, phrase_bytes(smallest->capacity), smallest->key));
}

static void put_what_ran(struct screen *screen, const struct trial *trial,
                         const struct process_notes *told) {
    const char *seen = told && told->seen->len ? joined(told->seen, " and ") : NULL;
    row(screen, "Ran",
        phrase("%s, on a simulated card. %s", seen ? phrase_capital(seen) : "The command",
               trial->judgement.how_it_ended));
    if (told && told->missed->len)
        row(screen, "", phrase("It never reached %s.", joined(told->missed, " or ")));
}

/* A library's file keeps its package's name. */
static const char *short_path(const char *path) {
    const char *packages = g_strrstr(path, "-packages/"), *slash = strrchr(path, '/');
    if (packages)
        return packages + strlen("-packages/");
    return slash ? slash + 1 : path;
}

static void put_doubts(struct screen *screen, const GArray *doubts, bool grave, const char *label) {
    guint shown = 0, left = 0;
    FOR_EACH(const struct doubt, doubt, doubts) {
        if (doubt->is_grave != grave)
            continue;
        if (shown == MOST_DOUBTS) {
            left++;
            continue;
        }
        const char *file = doubt->file ? short_path(doubt->file) : NULL;
        row(screen, shown++ ? "" : label,
            file ? phrase("%s:%u: %s", file, doubt->line, doubt->text) : doubt->text);
    }
    if (left)
        row(screen, "", phrase("--format json has %u more.", left));
}

static void put_protection(struct screen *screen, const struct evidence *evidence) {
    row(screen, "Files",
        evidence->outcome.files_are_safe
            ? "No file of yours was changed."
            : "They were not protected, so what the program saved is meaningless.");
    if (evidence->notes->blocked->len)
        row(screen, "", phrase("Turned off: %s.", joined(evidence->notes->blocked, " and ")));
    FOR_EACH(const char, remark, evidence->outcome.remarks)
        row(screen, "", remark);
}

static void put_folder(struct screen *screen, const char *folder) {
    g_autofree char *here = g_get_current_dir();
    const char *prefix = phrase("%s/", here);
    const char *path = g_str_has_prefix(folder, prefix) ? folder + strlen(prefix) : folder;
    g_autofree char *quoted = g_shell_quote(path);
    bool is_plain = g_regex_match_simple("^[\\w./-]+$", path, G_REGEX_RAW, 0);
    screen_put(screen, STRONG, "  More");
    screen_move_to(screen, TEXT_COLUMN);
    screen_line(screen, PLAIN, "oomtrace-replay --at peak %s", is_plain ? path : quoted);
}

char *answer_text(const struct answer *answer, bool colour) {
    const struct trial *trial = answer->chosen;
    const struct judgement *judgement = &trial->judgement;
    const struct need *need = &judgement->need;
    const struct process_notes *told = notes_of(trial->evidence.notes, need->pid);
    struct screen screen = {.text = g_string_new(NULL), .colour = colour};
    screen_line(&screen, judgement->verdict == FITS ? STRONG : ALARM, "oomtrace: %s",
                headline(answer));
    screen_end_line(&screen);
    if (judgement->verdict == CANNOT_TELL)
        put_doubts(&screen, judgement->doubts, true, "Why");
    put_trials(&screen, answer);
    if (need->bytes)
        put_peak(&screen, need, told);
    if (need->bytes && judgement->is_whole && judgement->verdict != CANNOT_TELL)
        put_smallest(&screen, answer->job, need);
    put_what_ran(&screen, trial, told);
    if (judgement->verdict == DOES_NOT_FIT)
        put_doubts(&screen, judgement->doubts, true, "Also");
    put_doubts(&screen, judgement->doubts, false, "Doubt");
    put_protection(&screen, &trial->evidence);
    if (trial->folder)
        put_folder(&screen, trial->folder);
    return g_string_free(screen.text, false);
}

char *gpu_models_text(void) {
    GString *text = g_string_new(NULL);
    g_string_append_printf(text, "%-9s %-17s %11s %11s %4s %11s\n", "--gpu", "Card", "Usable",
                           "Capability", "SMs", "CUDA's own");
    for (const struct gpu_model *gpu = gpu_models; gpu < gpu_models + gpu_model_count; gpu++)
        g_string_append_printf(text, "%-9s %-17s %11s %11s %4u %7" PRIu64 " MiB%s\n", gpu->key,
                               gpu->name, phrase_bytes(gpu->capacity), gpu->capability,
                               gpu->multiprocessors, gpu->context >> 20,
                               gpu->is_context_measured ? "" : ", estimated");
    return g_string_free(text, false);
}
