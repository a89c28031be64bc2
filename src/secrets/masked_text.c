#include "secrets/masked_text.h"

#include "secrets/token_shapes.h"

struct masked_text masked_text_in(char *out, size_t size) {
    *out = '\0';
    return (struct masked_text){out, out, out + size - 1};
}

static void add(struct masked_text *out, const char *text, size_t length) {
    size_t room = (size_t)(out->last - out->at);
    out->at = mempcpy(out->at, text, length < room ? length : room);
    *out->at = '\0';
}

void masked_hide(struct masked_text *out) { add(out, SECRET_MASK, sizeof SECRET_MASK - 1); }

/* A model's revision or a card has a token's shape, and is told by what comes before it. */
static bool is_public(const struct masked_text *out, struct slice token) {
    if (matches(token, AT_START, "gpu- mig- "))
        return true;
    struct slice before = {out->start, out->at};
    while (before.end > before.start && is_one_of(before.end[-1], " =:/-\"'"))
        before.end--;
    return skip_any(token.start, token.end, "0123456789abcdef-") == token.end &&
           matches(before, AT_END, "snapshots blobs revision commit sha256 gpu mig ");
}

void masked_show(struct masked_text *out, struct slice piece) {
    while (slice_length(piece)) {
        struct slice token = find_token(piece);
        add(out, piece.start, (size_t)(token.start - piece.start));
        if (slice_length(token) && !is_public(out, token))
            masked_hide(out);
        else
            add(out, token.start, slice_length(token));
        piece.start = token.end;
    }
}
