#include "cli/replay/when.h"

#include "base/phrase.h"
#include "cli/duration.h"
#include "cli/options.h"
#include "cli/progress.h"

#include <string.h>

static const struct {
    const char *name;
    enum moment_kind kind;
} landmarks[] = {{"failure", AT_FAILURE},
                 {"error", AT_ERROR},
                 {"peak", AT_PEAK},
                 {"end", AT_END},
                 {"start", AT_TIME}};

static const char *after_spaces(const char *text) { return text + strspn(text, " \t"); }

static bool parse_share(const char *text, double *share) {
    char *end = NULL;
    double percent = g_ascii_strtod(text, &end);
    if (end == text || strcmp(after_spaces(end), "%") != 0 || !(percent >= 0 && percent <= 100))
        return false;
    *share = percent / 100;
    return true;
}

/* It takes the comma that Python's logging puts before milliseconds. */
static bool parse_date(const char *text, int64_t *wall_us) {
    g_autofree char *capitals = g_ascii_strup(text, -1);
    g_autoptr(GTimeZone) zone = g_time_zone_new_local();
    g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(capitals, zone);
    if (date)
        *wall_us = g_date_time_to_unix(date) * G_USEC_PER_SEC + g_date_time_get_microsecond(date);
    return *wall_us > 0;
}

/* What may follow a landmark: a failure's number, and then an offset. */
static bool parse_after_landmark(const char *text, struct when *when) {
    const char *digits = text + strspn(text, " :#");
    if (when->landmark == AT_FAILURE && g_ascii_isdigit(*digits)) {
        char *end = NULL;
        guint64 number = g_ascii_strtoull(digits, &end, 10);
        if (number == 0 || number > G_MAXUINT)
            return false;
        when->failure_number = (unsigned)number;
        text = end;
    }
    text = after_spaces(text);
    if (!*text)
        return true;
    if (!strchr("+-", *text) || !parse_duration(after_spaces(text + 1), &when->offset_us))
        return false;
    when->offset_us *= *text == '-' ? -1 : 1;
    return true;
}

static const char *hint_about(const char *text) {
    int64_t unused = 0;
    if (*text == '-' && parse_duration(text + 1, &unused))
        return phrase("To count back, write end%s or failure%s", text, text);
    if (strchr(text, ','))
        return "A comma is ambiguous: write 1.5 or 1500";
    return hint_for(text, NAMES(landmarks));
}

struct when option_when(const char *option, const char *value) {
    g_autofree char *plain = g_utf8_normalize(value, -1, G_NORMALIZE_NFKC); /* for odd spaces */
    g_autofree char *text = g_strstrip(g_ascii_strdown(plain ?: value, -1));
    for (size_t i = 0; i < G_N_ELEMENTS(landmarks); i++) {
        struct when when = {option, value, .landmark = landmarks[i].kind};
        if (g_str_has_prefix(text, landmarks[i].name) &&
            parse_after_landmark(text + strlen(landmarks[i].name), &when))
            return when;
    }
    struct when when = {option, value, .landmark = AT_TIME};
    if (!parse_duration(text, &when.offset_us) && !parse_share(text, &when.share) &&
        !parse_date(text, &when.wall_us))
        option_reject(option, value,
                      "failure, peak, end or a time such as 90s, 1m30s, 1:30, 50% or end-10s",
                      hint_about(text));
    return when;
}

static const char *date_of(uint64_t wall_us) {
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_local((gint64)(wall_us / G_USEC_PER_SEC));
    g_autofree char *text = date ? g_date_time_format(date, "%F %T %Z") : NULL;
    return intern(text ?: "an unknown date");
}

/* A late number of seconds means the end. But 14:32:05 beyond the end was read off a clock. */
static uint64_t time_into(const struct run *run, struct when when) {
    uint64_t start_us = run->start_us, length_us = run_end_us(run) - start_us;
    uint64_t time_us = when.wall_us ? (uint64_t)MAX(when.wall_us - (int64_t)start_us, 0)
                                    : (uint64_t)MAX(when.offset_us, 0) +
                                          (uint64_t)(when.share * (double)length_us);
    bool too_early = when.wall_us && (uint64_t)when.wall_us + G_USEC_PER_SEC <= start_us;
    if (when.typed && strchr(when.typed, ':') && (too_early || time_us > length_us))
        usage_error("%s %s is outside the run, which began at %s and lasted %s%s", when.option,
                    when.typed, date_of(start_us), phrase_duration(length_us),
                    when.wall_us ? "" : ". For a time of day, put the date before it");
    return time_us;
}

const struct refusal *failure_numbered(const struct run *run, unsigned number) {
    if (number > run->failures->len)
        usage_error("there is no failure %u: %s has %u", number,
                    run->whole ? run->filter->words : "this run", run->failures->len);
    return number ? run->failures->pdata[number - 1] : run_main_failure(run);
}

struct moment moment_when(const struct run *run, struct when when) {
    const struct refusal *failure = failure_numbered(run, when.failure_number);
    progress_stage("replaying the run");
    if (when.landmark == AT_TIME)
        return (struct moment){AT_TIME, time_into(run, when)};
    if (when.offset_us == 0)
        return (struct moment){when.landmark, 0};
    struct scene *scene = scene_new(run, (struct moment){when.landmark, 0}, failure);
    int64_t time_us = MAX((int64_t)(scene->time_us + (uint64_t)when.offset_us), 0);
    scene_free(scene);
    return (struct moment){AT_TIME, (uint64_t)time_us};
}

struct scene *scene_when(const struct run *run, struct when when) {
    return scene_new(run, moment_when(run, when), failure_numbered(run, when.failure_number));
}
