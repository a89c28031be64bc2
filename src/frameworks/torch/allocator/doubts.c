#include "frameworks/torch/allocator/doubts.h"

#include <glib.h>

/* In the order of their bits. */
static const struct {
    const char *name, *text;
} words[] = {
    {"not-device", "What failed is not a request of known size from PyTorch or to the driver for "
                   "the card's memory, so the replay stops just before it."},
    {"no-feed", "The trace has no blocks from PyTorch's allocator on this card, so the driver's "
                "calls are replayed as they were and settings change nothing. A program that sizes "
                "its pool by the card would ask for other amounts on another."},
    {"no-card", "The card's size or its free memory was not recorded."},
    {"lost-history", "The trace was compacted, so the earlier requests that shaped the cache are "
                     "lost."},
    {"partial", "The trace stops before the program did."},
    {"unmodelled", "The run had an allocator setting that the model lacks."},
    {"refused-with-room", "The driver refused a request although the card showed room for it."},
    {"spilled",
     "The driver granted more than the card had room for. The replay has only the card."},
    {"cap", "The program set a memory fraction, which the trace does not hold. The replay takes "
            "the least that it can have been."},
    {"private-pool", "Some idle memory may be a CUDA graph's or a MemPool's, which no flush or "
                     "setting frees. The trace does not say which segments are theirs."},
    {"diverged", "PyTorch reserved other amounts than the model. Tensors used across streams, "
                 "private pools and settings changed while the program ran all do that, and the "
                 "trace shows none of them."},
    {"request-sizes", "Some blocks came with no shape, and may have been asked for a little "
                      "smaller than they were granted."},
    {"other-path", "A request that was refused earlier in the run fits here, so the program might "
                   "have gone on differently."},
    {"addresses", "This PyTorch chooses between equal holes by address, and the driver's addresses "
                  "under other settings are unknown."},
    {"kept-back", "The driver refused a request that the card had just room for, so it keeps some "
                  "free memory back. The most that it is taken to keep is allowed for."},
};
_Static_assert(1 << G_N_ELEMENTS(words) == DOUBT_END, "each doubt has its words");

const char *allocator_doubt_name(unsigned doubts) {
    return doubts ? words[g_bit_nth_lsf(doubts, -1)].name : NULL;
}

const char *allocator_doubt_text(unsigned doubts) {
    return doubts ? words[g_bit_nth_lsf(doubts, -1)].text : NULL;
}
