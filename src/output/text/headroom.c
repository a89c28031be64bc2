#include "output/text/headroom.h"

#include "measure/headroom.h"
#include "words/phrases.h"

enum { FIRST_SCREEN_CARDS = 4, WORTH_A_MENTION = 64 << 20 };

static const char *room_words(const struct headroom *headroom) {
    if (headroom->overcommitted && headroom->overcommitted != UNKNOWN_BYTES)
        return phrase("no headroom: %s %s", phrase_bytes(headroom->overcommitted),
                      catalog_fact(headroom->process->catalog, "wsl") ? "spilled into host RAM"
                                                                      : "too much");
    if (headroom->bytes == UNKNOWN_BYTES)
        return "headroom unknown";
    return phrase("headroom %s", phrase_bytes(headroom->bytes));
}

static const char *user_words(const struct scene *scene, const struct headroom *headroom) {
    const char *rank = process_rank(headroom->process), *device = phrase_device(headroom->ordinal);
    if (scene->states->len == 1)
        return device;
    return rank ? phrase("rank %s, %s", rank, device)
                : phrase("pid %u, %s", headroom->process->header.pid, device);
}

static bool is_tightest_elsewhen(const struct headroom *headroom) {
    return headroom->bytes != UNKNOWN_BYTES && headroom->at_peak != UNKNOWN_BYTES &&
           headroom->at_peak >= headroom->bytes + WORTH_A_MENTION;
}

static void put_aside(struct screen *screen, int column, const char *text) {
    screen_move_to(screen, column);
    screen_line(screen, FAINT, "%s", text);
}

static void put_row(struct screen *screen, const struct scene *scene,
                    const struct headroom *headroom) {
    const char *block = headroom->wording->words.block;
    screen_put(screen, PLAIN, "    %s  ", user_words(scene, headroom));
    int column = screen->column;
    screen_put(screen, PLAIN, "peak %s %s at %s, ", phrase_bytes(headroom->peak),
               headroom->has_pool ? phrase("of %ss", block) : "allocated",
               phrase_duration(scene_time_us(scene, headroom->process, headroom->peak_us)));
    screen_put(screen, STRONG, "%s", room_words(headroom));
    const char *card =
        headroom->capacity ? phrase("on a card of %s", phrase_bytes(headroom->capacity)) : "";
    if (*card && screen->column + 1 + printable_width(card) > SCREEN_WIDTH)
        screen_end_line(screen);
    screen_move_to(screen, MAX(column, screen->column + 1));
    screen_line(screen, PLAIN, "%s", card);
    if (headroom->cap)
        put_aside(screen, column,
                  phrase("%s's %s allows it %s", headroom->framework->name,
                         headroom->framework->words.set_cap ? "memory fraction" : "limit",
                         phrase_bytes(headroom->cap)));
    if (is_tightest_elsewhen(headroom))
        put_aside(screen, column,
                  phrase("it was tightest not at that peak, but --at %.6f",
                         (double)scene_time_us(scene, headroom->process, headroom->time_us) / 1e6));
    if (headroom->stranded >= WORTH_A_MENTION)
        put_aside(
            screen, column,
            phrase("%s more was stranded between %ss", phrase_bytes(headroom->stranded), block));
    if (headroom->sharers)
        put_aside(screen, column,
                  phrase("that is if the %u processes that share the card peak together",
                         headroom->sharers + 1));
}

static bool is_still_running(const struct run *run) {
    FOR_EACH(const struct process, process, run->processes)
        if (process->running)
            return true;
    return false;
}

static void add_rows(struct parts *parts, const struct scene *scene, const char *hint) {
    g_autoptr(GArray) all = headroom_of(scene);
    if (!all || all->len == 0)
        return;
    parts_add_space(parts);
    screen_line(parts_add(parts, TOPIC_HEADROOM, RANK_ESSENTIAL), STRONG, "  Peak and headroom%s%s",
                all->len > 1 ? ", tightest first" : "",
                is_still_running(scene->run) ? ", so far: the run is still going" : "");
    for (guint i = 0; i < MIN(all->len, FIRST_SCREEN_CARDS); i++)
        put_row(parts_continue(parts, i == 0 ? RANK_ESSENTIAL : rank_of_item(i)), scene,
                &g_array_index(all, struct headroom, i));
    if (all->len > FIRST_SCREEN_CARDS)
        screen_line(parts_continue(parts, RANK_REST), FAINT,
                    "    and %u more; --rank and --device pick them",
                    all->len - FIRST_SCREEN_CARDS);
    screen_line(parts_add(parts, TOPIC_HEADROOM, RANK_REST), FAINT, "    %s", hint);
}

/* Headroom is measured from the end, whichever of the two moments is shown. */
void add_headroom(struct parts *parts, const struct scene *scene) {
    if (scene->kind != AT_PEAK || scene->run->failures->len) {
        add_rows(parts, scene, "--at peak shows what was live then.");
        return;
    }
    struct scene *own = scene->end ? NULL : scene_new(scene->run, (struct moment){AT_END, 0}, NULL);
    add_rows(parts, scene->end ?: own, "--at end shows what was left at the end.");
    scene_free(own);
}
