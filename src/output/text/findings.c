#include "output/text/findings.h"

#include "advice/check_command.h"
#include "diagnosis/caveats.h"

enum { TEXT_COLUMN = 8, FIRST_SCREEN_FINDINGS = 3 };

static void put_label(struct screen *screen, const char *label) {
    screen_put(screen, STRONG, "  %s", label);
    screen_move_to(screen, TEXT_COLUMN);
}

static void put_labelled(struct screen *screen, const char *label, const char *mark,
                         const char *text) {
    put_label(screen, label);
    screen_put(screen, PLAIN, "%s", mark);
    screen_paragraph(screen, text);
}

static void add_choice(struct parts *parts, guint number, enum rank rank, const char *text) {
    put_labelled(parts_add_item(parts, TOPIC_FINDING, number - 1, rank), number == 1 ? "Try" : "",
                 phrase("%u. ", number), text);
}

/* NULL if there is nothing to say of it. */
static const char *outcome_of(const struct plan *plan, guint remedies) {
    if (!plan->needs_after)
        return plan->effect;
    const char *with = remedies > 1 ? "all of these" : "that";
    return phrase("%s %s, the step needs an estimated %s.%s", plan->fits ? "With" : "Even with",
                  with, phrase_estimate(plan->needs_after),
                  plan->effect ? phrase(" %s", plan->effect) : "");
}

static void add_plan(struct parts *parts, const struct finding *finding, guint number) {
    guint count = 0;
    FOR_EACH(const struct remedy, remedy, finding->remedies) {
        if (!remedy->is_in_plan)
            continue;
        if (count++ == 0)
            add_choice(parts, number, RANK_ESSENTIAL, remedy->text);
        else
            put_labelled(parts_continue(parts, RANK_ESSENTIAL), "", " + ", remedy->text);
    }
    const char *outcome = outcome_of(&finding->plan, count);
    if (outcome)
        put_labelled(parts_continue(parts, RANK_ESSENTIAL), "", "   ", outcome);
}

/* The plan is one choice among the others, in the place of its first remedy. */
static void add_remedies(struct parts *parts, const struct finding *finding) {
    guint number = 0;
    bool has_plan = false;
    FOR_EACH(const struct remedy, remedy, finding->remedies) {
        if (!remedy->is_in_plan) {
            enum rank rank = number == 0 ? RANK_ESSENTIAL : rank_of_item(number - 1);
            add_choice(parts, ++number, rank, remedy->text);
        } else if (!has_plan) {
            add_plan(parts, finding, ++number);
            has_plan = true;
        }
    }
}

void add_finding(struct parts *parts, const struct analysis *analysis,
                 const struct finding *finding) {
    put_labelled(parts_add(parts, TOPIC_FINDING, RANK_ESSENTIAL), "Why", "", finding->summary);
    for (guint i = 0; i < finding->evidence->len; i++)
        put_labelled(parts_continue(parts, rank_of_item(i)), "", "", finding->evidence->pdata[i]);
    add_remedies(parts, finding);
    if (finding->plan.check) {
        struct screen *screen = parts_add(parts, TOPIC_FINDING, RANK_CHECK);
        put_label(screen, "Check");
        if (check_needs_edit(analysis, finding))
            screen_put(screen, PLAIN, "after the edit: ");
        screen_command(screen, finding->plan.check, TEXT_COLUMN);
    }
    for (guint i = 0; i < finding->will_not_help->len; i++) {
        struct screen *screen = parts_add_item(parts, TOPIC_FINDING, i, rank_of_item(i));
        screen_put(screen, STRONG, "  %-12s", i == 0 ? "Won't help" : "");
        screen_paragraph(screen, finding->will_not_help->pdata[i]);
    }
}

void add_other_findings(struct parts *parts, const GArray *findings) {
    for (guint i = 1; i < MIN(findings->len, FIRST_SCREEN_FINDINGS); i++)
        put_labelled(parts_add_item(parts, TOPIC_SUMMARY, i - 1, rank_of_item(i)),
                     i == 1 ? "Also" : "", "", g_array_index(findings, struct finding, i).summary);
}

/* JSON has them all. */
enum { MOST_NOTES_OF_A_KIND = 16 };

/* Of those before `end`. */
static guint count_of_kind(const GArray *caveats, guint end, const void *kind) {
    guint count = 0;
    for (guint i = 0; i < end; i++)
        count += g_array_index(caveats, struct caveat, i).kind == kind;
    return count;
}

/* One note stands for all of its kind, however many ranks there are. */
static void add_note(struct parts *parts, const GArray *caveats, guint index, guint before) {
    const struct caveat *caveat = &g_array_index(caveats, struct caveat, index);
    bool stands_for_kind = count_of_kind(caveats, index, caveat->kind) == 0;
    guint more = stands_for_kind ? count_of_kind(caveats, caveats->len, caveat->kind) - 1 : 0;
    enum rank rank = !stands_for_kind   ? RANK_NEVER
                     : caveat->is_grave ? RANK_ESSENTIAL
                                        : RANK_SECOND;
    put_labelled(parts_add_item(parts, TOPIC_NOTES, before, rank), before == 0 ? "Note" : "", "",
                 more ? phrase("(1 of %u such notes) %s", more + 1, caveat->text) : caveat->text);
}

void add_notes(struct parts *parts, const struct scene *scene) {
    g_autoptr(GArray) caveats = weighed_caveats_for(scene);
    guint added = 0;
    for (int is_grave = 1; is_grave >= 0; is_grave--)
        FOR_EACH(const struct caveat, caveat, caveats)
            if (caveat->is_grave == is_grave &&
                count_of_kind(caveats, caveat_index, caveat->kind) < MOST_NOTES_OF_A_KIND)
                add_note(parts, caveats, caveat_index, added++);
}
