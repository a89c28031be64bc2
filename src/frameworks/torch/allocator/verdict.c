#include "frameworks/torch/allocator/verdict.h"

#include "base/numbers.h"
#include "frameworks/torch/allocator/environment.h"

/* One block in another place can change the whole layout. Guessed addresses have put the peak off
 * by up to 5%, and sizes hidden by roundup_power2_divisions by up to 9%. */
enum { LAYOUT_ERROR_SHARE = 20, ROUNDING_ERROR_SHARE = 10 };

bool failure_is_replayable(const struct allocator_case *setup) {
    const struct refusal *failure = setup->failure;
    bool is_another_pools_limit =
        failure->pool && !is_torch_pool(failure->pool) && !failure->driver_refusals;
    return failure->memory == MEMORY_DEVICE && failure->origin.device == setup->device &&
           failure->bytes && !is_another_pools_limit;
}

void verdict_on_match(const struct allocator_case *setup, const struct feed *feed,
                      struct allocator_match *match) {
    const struct process *process = setup->process;
    bool is_partial = process_is_partial(process);
    match->exact = setup->has_feed && match->matched == match->requests;
    match->doubts |= (setup->failure && !failure_is_replayable(setup) ? DOUBT_NOT_DEVICE : 0) |
                     (setup->has_feed ? 0 : DOUBT_NO_FEED) |
                     (setup->capacity && feed->usage->sample_offset ? 0 : DOUBT_NO_CARD) |
                     (process->dropped_until_us ? DOUBT_HISTORY : 0) |
                     (is_partial && !setup->failure ? DOUBT_PARTIAL : 0) |
                     (setup->has_feed && setup->settings.unmodelled ? DOUBT_UNMODELLED : 0) |
                     (feed->refused_with_room ? DOUBT_REFUSED_WITH_ROOM : 0) |
                     (feed->keeps_back ? DOUBT_KEPT_BACK : 0) |
                     (feed->spilled ? DOUBT_SPILLED : 0) | (setup->cap_leeway ? DOUBT_CAP : 0);
    if (match->matched != match->requests && !(match->doubts & (DOUBTS_UNBOUNDED | DOUBT_HISTORY)))
        match->doubts |= DOUBT_DIVERGED;
}

static bool has_recorded_settings(const struct allocator_case *setup,
                                  const struct allocator_trial *trial) {
    return !setup->has_feed ||
           allocator_settings_text(&trial->settings) == allocator_settings_text(&setup->settings);
}

/* What really happened needs no model. */
static void take_from_record(const struct allocator_case *setup,
                             const struct allocator_match *match, struct allocator_trial *trial) {
    const struct refusal *failure = setup->failure;
    trial->fits = !failure;
    trial->certain = true;
    trial->margin = failure ? 0 : bytes_less(setup->capacity, match->peak_total);
    trial->shortfall = match->shortfall;
    trial->stop.early = false;
    if (failure) {
        trial->stop.outside = !is_torch_pool(failure->pool);
        trial->stop.bytes = failure->bytes;
        trial->stop.time_us = failure->time_us;
        trial->stop.site = failure->site;
    }
}

void verdict_on_trial(const struct allocator_case *setup, const struct allocator_match *match,
                      uint64_t size_leeway, struct allocator_trial *trial) {
    bool same_settings = has_recorded_settings(setup, trial);
    bool same_run = same_settings && trial->capacity == setup->capacity && !setup->others;
    trial->doubts |= match->doubts | (size_leeway && !same_settings ? DOUBT_REQUEST_SIZES : 0);
    /* Smaller requests can as well make the layout worse as better. */
    size_leeway = same_settings ? 0 : size_leeway;
    if (size_leeway && allocator_settings_round_coarsely(&setup->settings))
        size_leeway += trial->peak_reserved / ROUNDING_ERROR_SHARE;
    trial->error_above += match->most_under + size_leeway;
    trial->error_below = match->most_over + size_leeway;
    /* Whatever the model missed may weigh more under other settings, or the other way. */
    if (match->doubts & DOUBT_DIVERGED && !same_settings) {
        uint64_t miss =
            MAX(match->most_under, match->most_over) + trial->peak_reserved / LAYOUT_ERROR_SHARE;
        trial->error_above += miss;
        trial->error_below += miss;
    }
    if (match->maybe_private && !(same_settings && match->exact)) {
        trial->doubts |= DOUBT_PRIVATE_POOL;
        trial->error_above += match->maybe_private;
    }
    if (setup->ties == TIES_BY_ADDRESS && !same_settings && !trial->settings.expandable) {
        trial->doubts |= DOUBT_ADDRESSES;
        trial->error_above += trial->peak_reserved / LAYOUT_ERROR_SHARE;
        trial->error_below += trial->peak_reserved / LAYOUT_ERROR_SHARE;
    }
    trial->peak_low = bytes_less(trial->peak_reserved, trial->error_below);
    trial->peak_high = trial->peak_reserved + trial->error_above;
    trial->kept_back = match->doubts & DOUBT_KEPT_BACK ? driver_slack(setup->capacity) : 0;
    trial->error_above += trial->kept_back;
    if (trial->settings.fraction == setup->settings.fraction)
        trial->error_below += setup->cap_leeway;
    else
        trial->doubts &= ~DOUBT_CAP;

    if (trial->fits)
        trial->certain = !(trial->doubts & DOUBTS_UNBOUNDED) &&
                         trial->margin >= trial->error_above &&
                         bytes_less(trial->capacity, match->least_card) >= trial->error_above;
    else
        trial->certain =
            (trial->capacity && match->least_card > trial->capacity) ||
            (!(trial->doubts & DOUBTS_UNBOUNDED) && trial->shortfall > trial->error_below);
    if (trial->fits && trial->certain)
        trial->margin -= trial->error_above;
    if (same_run && !(trial->doubts & (DOUBT_NOT_DEVICE | DOUBT_SPILLED)) &&
        (!match->exact || !trial->certain))
        take_from_record(setup, match, trial);
}
