/* What the simulated driver takes from a card for a request, which can be more than was asked.
 *
 * SIMGPU_SLACK_MIB: a request is refused unless it leaves this much free. cuda.h says of
 * cuMemGetInfo that not all free memory can be allocated, and RenYurui/StructureFlow#35 shows
 * 8.13 GiB refused with 8.20 GiB free.
 *
 * SIMGPU_ROUNDING=1: cuMemAlloc takes whole pages of 2 MiB, and requests of up to 1 MiB share them.
 * That gives the figures measured with cudaMemGetInfo in JustVugg/colibri#1244 and #1374: 768 KiB
 * takes 1 MiB, 1 MiB and a byte takes 2, and 3 MiB takes 4. */
#include "sim/driver/charges.h"

#include "sim/driver/cards.h"
#include "sim/driver/entry.h"

#include <stdlib.h>

enum { PAGE = 2 << 20, LARGEST_SHARING = 1 << 20, ALIGNMENT = 512 };

struct shared_page {
    int place;
    uint64_t used;
    struct shared_page *next, **link;
};

static struct shared_page *pages;

static uint64_t number_in(const char *setting) { return strtoull(getenv(setting) ?: "", NULL, 10); }

bool charge(int place, uint64_t bytes) {
    uint64_t slack = place == SIMGPU_HOST ? 0 : number_in("SIMGPU_SLACK_MIB") << 20;
    if (bytes + slack < bytes || !cards_take(place, bytes + slack))
        return false;
    if (slack)
        cards_give_back(place, slack);
    return true;
}

static struct shared_page *page_with_room(int place, uint64_t bytes) {
    for (struct shared_page *page = pages; page; page = page->next)
        if (page->place == place && page->used + bytes <= PAGE)
            return page;
    if (!charge(place, PAGE))
        return NULL;
    struct shared_page *page = malloc(sizeof *page);
    *page = (struct shared_page){.place = place, .next = pages, .link = &pages};
    if (pages)
        pages->link = &page->next;
    return pages = page;
}

bool charge_block(struct charge *taken, int place, uint64_t bytes, bool is_plain) {
    bool is_rounded = is_plain && bytes < INT64_MAX && number_in("SIMGPU_ROUNDING");
    bool shares = is_rounded && bytes <= LARGEST_SHARING;
    taken->bytes = is_rounded ? round_up(bytes, shares ? ALIGNMENT : PAGE) : bytes;
    if (!shares)
        return charge(place, taken->bytes);
    taken->page = page_with_room(place, taken->bytes);
    if (taken->page)
        taken->page->used += taken->bytes;
    return taken->page;
}

void refund_block(struct charge taken, int place) {
    struct shared_page *page = taken.page;
    if (!page) {
        cards_give_back(place, taken.bytes);
        return;
    }
    page->used -= taken.bytes;
    if (page->used)
        return;
    cards_give_back(page->place, PAGE);
    *page->link = page->next;
    if (page->next)
        page->next->link = page->link;
    free(page);
}
