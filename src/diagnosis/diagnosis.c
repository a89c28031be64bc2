#include "diagnosis/diagnosis.h"

#include "advice/check_command.h"
#include "causes/rules.h"
#include "measure/repetitions.h"
#include "measure/replay.h"
#include "words/stage.h"

#include <string.h>

static enum occasion occasion_of(struct analysis *analysis) {
    const struct shortage *shortage = shortage_of(analysis);
    if (shortage && shortage->is_at_limit)
        return ON_ANY_SHORTAGE;
    if (shortage)
        return shortage->is_waking ? ON_SHORTAGE : ON_SHORTAGE_AWAKE;
    return analysis->request ? ON_REQUEST : ALWAYS;
}

static bool has_plan(const struct finding *finding) {
    FOR_EACH(const struct remedy, remedy, finding->remedies)
        if (remedy->is_in_plan)
            return true;
    return false;
}

static bool has_finding(const GArray *findings, const char *cause) {
    FOR_EACH(const struct finding, finding, findings)
        if (strcmp(finding->cause, cause) == 0)
            return true;
    return false;
}

/* `roots` counts the findings that go before those that only contribute. */
static void ask(struct analysis *analysis, const struct rule *rule, GArray *findings,
                guint *roots) {
    if (occasion_of(analysis) < rule->occasion || has_finding(findings, rule->name))
        return;
    g_autofree void *figures = g_malloc0(rule->cause->size);
    enum weight weight = rule->cause->detect(analysis, figures);
    if (weight == ABSENT)
        return;
    struct finding finding = finding_new(rule->name);
    finding.only_contributes = weight == CONTRIBUTES;
    if (rule->occasion >= ON_ANY_SHORTAGE) {
        const struct shortage *shortage = shortage_of(analysis);
        uint64_t missing = shortage->is_sized && shortage->needed > shortage->free
                               ? shortage->missing
                               : UNKNOWN_BYTES;
        g_array_append_vals(finding.figures, (struct figure[]){whole_figure("missing", missing)},
                            1);
    }
    rule->cause->explain(analysis, figures, &finding);
    if (has_plan(&finding) && !finding.plan.has_no_dry_run)
        finding.plan.check = check_command(analysis, &finding);
    g_array_insert_val(findings, weight == ROOT ? (*roots)++ : findings->len, finding);
}

static GArray *find_causes(struct analysis *analysis) {
    GArray *findings = g_array_new(false, false, sizeof(struct finding));
    g_array_set_clear_func(findings, (GDestroyNotify)finding_clear);
    guint roots = 0;
    bool has_evidence = !analysis->request || !analysis->request->driver_hidden_by;
    for (const struct rule *const *rule = rules_for(analysis); *rule; rule++)
        if ((*rule)->is_last_resort ? roots == 0 : has_evidence)
            ask(analysis, *rule, findings, &roots);
    return findings;
}

static const char *what_happened(const struct analysis *analysis) {
    const struct scene *scene = analysis->scene;
    const struct refusal *request = analysis->request;
    if (scene->kind == AT_ERROR)
        return phrase("%s, which is not out-of-memory", phrase_error(scene->broken->sticky.status));
    if (request ? request->outcome == REFUSAL_KILLED : scene->kind == AT_END && scene->killed)
        return "the host ran out of RAM, not the GPU";
    if (!request)
        return NULL;
    const char *device = phrase_device(request->origin.device);
    if (request->words)
        return phrase("an out-of-memory error was raised on %s", device);
    if (refusal_is_at_start(request))
        return "CUDA ran out of memory as it started";
    if (request->memory == MEMORY_PINNED)
        return "pinned host memory ran out, not the GPU";
    if (request->memory == MEMORY_ADDRESSES)
        return "CUDA could not reserve or map addresses";
    if (request->memory == MEMORY_MANAGED)
        return "CUDA refused managed memory";
    if (request->driver_hidden_by)
        return phrase("%s ran out of memory on %s", phrase_pool(request->pool), device);
    if (request->pool && request->driver_refusals == 0)
        return phrase("%s refused to allocate on %s", phrase_pool(request->pool), device);
    return phrase("%s ran out of memory", device);
}

static const char *stage_words(struct analysis *analysis) {
    return analysis->request && analysis->device ? phrase_stage(analysis) : NULL;
}

/* A title that sets something right, as in "not the GPU", has the stage apart from that. */
static const char *with_stage(const char *what, const char *stage) {
    if (!what || !stage)
        return what;
    return phrase("%s%s %s", what, strchr(what, ',') ? "," : "", stage);
}

static const char *title_of(const struct analysis *analysis, const GArray *findings,
                            const char *stage) {
    const struct finding *root = findings->len ? &g_array_index(findings, struct finding, 0) : NULL;
    const char *what =
        with_stage(root && root->title ? root->title : what_happened(analysis), stage);
    const char *headline = root ? root->headline : NULL;
    return what && headline ? phrase("%s: %s", what, headline) : what ?: headline;
}

static guint count_open_refusals(const struct run *run) {
    guint count = 0;
    for (guint i = 0; i < run->processes->len; i++) {
        const GPtrArray *refusals = ((const struct process *)run->processes->pdata[i])->refusals;
        for (guint j = 0; j < refusals->len; j++)
            count += ((const struct refusal *)refusals->pdata[j])->outcome == REFUSAL_OPEN;
    }
    return count;
}

/* The user may have seen an error that the trace lacks, or one that it could not follow. */
static const char *tally_of(const struct scene *scene) {
    const struct run *run = scene->run;
    const char *scope = run->whole ? phrase(" for %s", run->filter->words) : "";
    guint open = count_open_refusals(run);
    if (run->failures->len)
        return phrase("%s recorded%s", phrase_count(run->failures->len, "failure"), scope);
    if (scene_is_partial(scene))
        return phrase("the trace%s stops early, and lacks any later failure", scope);
    if (open)
        return phrase("%s%s, not seen to be fatal", phrase_count(open, "refused request"), scope);
    return phrase("no failure recorded%s", scope);
}

static const char *marked_if_simulated(const struct run *run, const char *heading) {
    return heading && run_is_simulated(run) ? phrase("(simulated) %s", heading) : heading;
}

/* It takes over all three. The last two may be NULL. */
static struct diagnosis *diagnosis_of(struct scene *scene, struct replay_job *replay,
                                      struct repetition_search *search) {
    const struct run *run = scene->run;
    const struct scene *whole = scene->whole ?: scene;
    struct analysis *analysis = analysis_new(whole, subject_of(whole));
    replay_hand_over(replay, analysis);
    repetition_search_hand_over(search, analysis);

    struct strings *callers = strings_current(), *own = strings_new();
    strings_set_current(own);
    GArray *findings = find_causes(analysis);
    const char *stage = stage_words(analysis);
    struct diagnosis *diagnosis = g_new(struct diagnosis, 1);
    *diagnosis = (struct diagnosis){scene,
                                    analysis,
                                    findings,
                                    stage,
                                    marked_if_simulated(run, title_of(analysis, findings, stage)),
                                    marked_if_simulated(run, tally_of(scene)),
                                    own};
    strings_set_current(callers);
    return diagnosis;
}

struct diagnosis *diagnose(const struct run *run, struct moment moment,
                           const struct refusal *failure) {
    /* At a pool's failure, the two longest passes go beside the scene's own. */
    bool is_at_failure = scene_kind_for(run, moment.kind, failure) == AT_FAILURE;
    struct replay_job *replay = is_at_failure ? replay_start(failure) : NULL;
    struct repetition_search *search = replay ? repetition_search_before(failure) : NULL;
    struct scene *scene = scene_new_with(run, moment, failure, repetition_search_rider(search));
    return diagnosis_of(scene, replay, search);
}

struct diagnosis *diagnose_peak(const struct scene *end) {
    return diagnosis_of(scene_new_at_peak(end), NULL, NULL);
}

struct diagnosis *diagnose_default(const struct run *run) {
    return diagnose(run, (struct moment){AT_DEFAULT, 0}, run_main_failure(run));
}

bool leads_with_subject(const struct diagnosis *diagnosis) {
    const struct scene *scene = diagnosis->scene;
    const struct analysis *analysis = diagnosis->analysis;
    return scene->lead && analysis->device && scene->lead->where == analysis->device->where &&
           scene->lead_state->process == analysis->process;
}

void diagnosis_free(struct diagnosis *diagnosis) {
    g_array_unref(diagnosis->findings);
    analysis_free(diagnosis->analysis);
    scene_free(diagnosis->scene);
    strings_free(diagnosis->strings);
    g_free(diagnosis);
}
