#include "output/watch/rows.h"

#include "base/numbers.h"

/* Peaks within a twentieth of the card count as equal, or rows would keep changing places. */
enum { FULLNESS_STEPS = 20, WIDEST_RANK = 7, TREND_WIDTH = 10 };

uint64_t full_scale_of(const struct lane *lane) {
    return MAX(lane_card(lane)->capacity, lane->held.peak);
}

static uint64_t urgency_of(const struct row *row) {
    const struct follower *follower = row->follower;
    const struct lane *lane = row->lane;
    bool is_card = lane->where != ON_HOST, has_incident = false;
    FOR_EACH(const struct incident, incident, follower->incidents)
        has_incident |= incident->where == lane->where;
    /* An old failure must not hide the process that has taken the place of its own. */
    uint64_t kind = (uint64_t)(is_card || has_incident) << 3 | (uint64_t)follower->is_live << 2 |
                    (uint64_t)has_incident << 1 | (leak_in(follower, lane) != NULL);
    double fullness = (double)lane_in_use(lane)->peak / (double)MAX(full_scale_of(lane), 1);
    return kind * (FULLNESS_STEPS + 1) + (uint64_t)(MIN(fullness, 1) * FULLNESS_STEPS);
}

static int most_urgent_first(const void *left, const void *right) {
    return descending(urgency_of(left), urgency_of(right));
}

GArray *rows_of(const struct view *view, bool is_by_rank) {
    GArray *rows = g_array_new(false, false, sizeof(struct row));
    FOR_EACH(const struct follower, follower, view->followers)
        FOR_EACH(struct lane, lane, follower->lanes)
            if (view_shows(view, lane))
                g_array_append_vals(rows, &(struct row){follower, lane}, 1);
    if (!is_by_rank)
        g_array_sort(rows, most_urgent_first);
    return rows;
}

const char *phrase_rank_or_pid(const char *rank, uint32_t pid) {
    return rank ? phrase("rank %s", elided(rank, WIDEST_RANK)) : phrase("pid %u", pid);
}

const char *phrase_state(const struct follower *follower) {
    const struct trace_header *header = &follower->process->header;
    if (header->ending == ENDING_EXITED)
        return phrase("exited %u", header->exit_status);
    if (header->ending == ENDING_ABORTED)
        return "aborted";
    if (header->ending == ENDING_KILLED)
        return phrase("signal %u", header->exit_status);
    if (process_is_partial(follower->process))
        return "cut short";
    return follower->is_live ? "running" : "gone";
}

void put_highs(struct screen *screen, const struct lane *lane, const struct highs *highs,
               int width) {
    struct timeline stretched = {0};
    for (size_t i = 0; i < TIMELINE_POINTS; i++)
        stretched.highest[i] = highs->highest[i * highs_length(highs) / TIMELINE_POINTS];
    screen_sparkline(screen, &stretched, full_scale_of(lane), width);
}

enum column { PROCESS, DEVICE, IN_USE, IDLE, REST, FREE, PEAK, STATE, TREND, COLUMN_COUNT };

static const struct {
    const char *title;
    int width;           /* less than 0 for text, which goes on the left */
    int narrowest_table; /* that has room for it */
} columns[] = {
    [PROCESS] = {"process", -11, 0},
    [DEVICE] = {"GPU", -3, 0},
    [IN_USE] = {"in use", 11, 0},
    [IDLE] = {"idle", 11, 88},
    [REST] = {"the rest", 11, 100},
    [FREE] = {"free", 11, 65},
    [PEAK] = {"peak", 11, 0},
    [STATE] = {" state", -11, 0},
    [TREND] = {"whole run", -TREND_WIDTH, 76},
};

static void put_cell(struct screen *screen, enum style style, enum column column,
                     const char *text) {
    int width = columns[column].width, end = screen->column + ABS(width);
    if (width > 0)
        screen_move_to(screen, end - printable_width(text));
    screen_put(screen, style, "%s", text);
    screen_move_to(screen, MAX(end, screen->column) + 1);
}

void put_table_heading(struct screen *screen, int width) {
    screen_move_to(screen, 2);
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        if (width >= columns[column].narrowest_table)
            put_cell(screen, FAINT, column, columns[column].title);
    screen_end_line(screen);
}

static const char *ledger_cell(struct lane *lane, enum column column) {
    if (lane->where == ON_HOST)
        return "";
    const struct inventory *device = lane_inventory(lane);
    const struct ledger *ledger = &device->ledger;
    uint64_t idle = ledger->stranded + ledger->releasable +
                    (ledger->private_pools == UNKNOWN_BYTES ? 0 : ledger->private_pools);
    /* Without a pool's blocks, what is in use is all that is held, idle or not. */
    idle = lane_in_use(lane) == &lane->held ? 0 : idle;
    if (column == IDLE)
        return phrase_bytes(idle);
    if (ledger->free == UNKNOWN_BYTES)
        return "unknown";
    uint64_t told = lane_in_use(lane)->now + idle + ledger->free;
    return phrase_bytes(column == FREE ? ledger->free : bytes_less(device->card->capacity, told));
}

static const char *cell_of(struct row row, enum column column) {
    const struct process *process = row.follower->process;
    int where = row.lane->where;
    switch (column) {
    case PROCESS:
        return phrase_rank_or_pid(process_rank(process), process->header.pid);
    case DEVICE:
        return where == ON_HOST ? "pin" : where < 0 ? "?" : phrase("%d", where);
    case IN_USE:
        return phrase_bytes(lane_in_use(row.lane)->now);
    case PEAK:
        return phrase_bytes(lane_in_use(row.lane)->peak);
    case STATE:
        return phrase(" %s", row.follower->incidents->len      ? "failed"
                             : leak_in(row.follower, row.lane) ? "leaks"
                                                               : phrase_state(row.follower));
    default:
        return ledger_cell(row.lane, column);
    }
}

void put_row(struct screen *screen, struct row row, bool is_chosen, int width) {
    bool is_troubled = row.follower->incidents->len || leak_in(row.follower, row.lane);
    enum style style = is_chosen ? STRONG : row.follower->is_live ? PLAIN : FAINT;
    screen_put(screen, STRONG, "%s ", is_chosen ? ">" : " ");
    for (enum column column = 0; column < TREND; column++)
        if (width >= columns[column].narrowest_table)
            put_cell(screen, column == STATE && is_troubled ? ALARM : style, column,
                     cell_of(row, column));
    if (width >= columns[TREND].narrowest_table)
        put_highs(screen, row.lane, &lane_in_use(row.lane)->whole, TREND_WIDTH);
    screen_end_line(screen);
}
