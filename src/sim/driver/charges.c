/* What the simulated driver takes from a card for a request, which can be more than was asked.
 *
 * SIMGPU_SLACK_MIB: a request is refused unless it leaves this much free. cuda.h says of
 * cuMemGetInfo that not all free memory can be allocated, and RenYurui/StructureFlow#35 shows
 * 8.13 GiB refused with 8.20 GiB free.
 *
 * SIMGPU_ROUNDING=1: cuMemAlloc takes whole pages of 2 MiB, and requests of up to 1 MiB share them.
 * That gives the figures measured with cudaMemGetInfo in JustVugg/colibri#1244 and #1374: 768 KiB
 * takes 1 MiB, 1 MiB and a byte takes 2, and 3 MiB takes 4. */
#include "sim/driver/driver.h"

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

bool charge_block(struct block *block) {
    bool is_rounded =
        block->kind == PLAIN && block->bytes < INT64_MAX && number_in("SIMGPU_ROUNDING");
    bool shares = is_rounded && block->bytes <= LARGEST_SHARING;
    block->charged = is_rounded ? round_up(block->bytes, shares ? ALIGNMENT : PAGE) : block->bytes;
    if (!shares)
        return charge(block->place, block->charged);
    block->page = page_with_room(block->place, block->charged);
    if (block->page)
        block->page->used += block->charged;
    return block->page;
}

void refund_block(const struct block *block) {
    struct shared_page *page = block->page;
    if (!page) {
        cards_give_back(block->place, block->charged);
        return;
    }
    page->used -= block->charged;
    if (page->used)
        return;
    cards_give_back(page->place, PAGE);
    *page->link = page->next;
    if (page->next)
        page->next->link = page->link;
    free(page);
}
