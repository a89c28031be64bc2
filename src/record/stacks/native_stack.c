/* Most allocations repeat a stack. Unwinding depends only on the loaded code and on some words of
 * the stack, so while no library has gone, finding those words again proves the stack the same. */
#include "record/stacks/native_stack.h"

#include "record/core/intern.h"
#include "record/process/loader.h"
#include "record/stacks/binaries.h"
#include "record/stacks/unwinder.h"

#include <sys/param.h>

/* Learning a stack's words is slow. After a first burst, a program whose stacks never repeat gets
 * one lesson in this many captures, and plain unwinding for the rest. */
enum { CAPTURES_PER_LESSON = 128, BURST_OF_LESSONS = 1024, MAX_STACKS_PER_ANCHOR = 16 };

enum { WORDS_PER_TURN = 8 };

struct known_stack {
    const struct known_stack *older; /* with the same anchor */
    uint32_t number; /* 0 if a stack that begins with these words has to be unwound each time */
    uint32_t count;  /* a multiple of WORDS_PER_TURN: the last word is repeated to fill up */
    uint64_t packed[];
};

static struct memo known_stacks; /* by anchor */
static unsigned debt;            /* in captures */

static bool matches(const uintptr_t **place, uint64_t packed) {
    *place += (int16_t)packed;
    return !RARELY(**place != packed >> PLACE_BITS);
}

/* Unrolled by hand, since GCC 12 drops the pragma under LTO. */
static bool is_on_the_stack(const struct known_stack *known, const uintptr_t *anchor) {
    const uintptr_t *place = anchor;
    const uint64_t *next = known->packed, *end = next + known->count;
    do {
        if (!(matches(&place, next[0]) && matches(&place, next[1]) && matches(&place, next[2]) &&
              matches(&place, next[3]) && matches(&place, next[4]) && matches(&place, next[5]) &&
              matches(&place, next[6]) && matches(&place, next[7])))
            return false;
        next += WORDS_PER_TURN;
    } while (next < end);
    return true;
}

static void require_same_code_and_numbers(uint64_t unloads) {
    memo_require(&known_stacks, unloads << 32 | session_generation());
}

static const struct known_stack *recall(const uintptr_t *anchor) {
    uint64_t address = (uintptr_t)anchor;
    struct memo_key key = memo_key_of(&address, 1);
    const struct known_stack *known = memo_find(&known_stacks, &key);
    for (int tried = 0; known && tried < MAX_STACKS_PER_ANCHOR; tried++) {
        if (is_on_the_stack(known, anchor))
            return known;
        known = known->older;
    }
    return NULL;
}

static void remember(const struct stack_words *words, uint32_t number) {
    size_t count = roundup((size_t)words->count, WORDS_PER_TURN);
    uint64_t address = (uintptr_t)words->anchor;
    struct memo_key key = memo_key_of(&address, 1);
    void *older = NULL;
    struct known_stack *known =
        memo_add(&known_stacks, &key, sizeof *known + count * sizeof *known->packed, &older);
    if (!known)
        return;
    known->older = older;
    known->number = number;
    known->count = (uint32_t)count;
    uint64_t repeated = words->packed[words->count - 1] >> PLACE_BITS << PLACE_BITS;
    for (size_t i = 0; i < count; i++)
        known->packed[i] = i < (size_t)words->count ? words->packed[i] : repeated;
}

static uint32_t intern(const struct native_stack *stack, bool *is_all_in_files) {
    static uint64_t numbers[1 + 2 * NATIVE_STACK_DEPTH];
    size_t count = 1;
    *is_all_in_files = true;
    for (int i = 0; i < stack->depth; i++) {
        if (!stack->return_addresses[i] || loader_is_ours(stack->return_addresses[i]))
            continue;
        /* One byte back is inside the call, and so on its line. */
        uintptr_t address = (uintptr_t)stack->return_addresses[i] - 1;
        uint32_t binary = binaries_intern(&address);
        *is_all_in_files &= binary != 0;
        numbers[count++] = binary;
        numbers[count++] = address;
    }
    numbers[0] = count / 2;
    if (numbers[0] == 0)
        return 0;
    encode_numbers(intern_begin(RECORD_NATIVE_STACK), numbers, count);
    return intern_end(NULL);
}

/* These two let go of the lock for a while. */

static SIDE_PATH uint32_t unwind(const char **trouble) {
    struct native_stack stack;
    bool is_all_in_files = false;
    session_unlock();
    *trouble = unwinder_capture(&stack, NULL);
    return session_lock() ? intern(&stack, &is_all_in_files) : 0;
}

static RARE_PATH uint32_t learn(const uintptr_t *anchor, uint64_t unloads, const char **trouble) {
    struct native_stack stack;
    struct stack_words words = {.anchor = anchor};
    bool is_all_in_files = false; /* generated code can change with no word from the loader */
    debt += CAPTURES_PER_LESSON;
    session_unlock();
    *trouble = unwinder_capture(&stack, &words);
    if (!session_lock())
        return 0;
    uint32_t number = intern(&stack, &is_all_in_files);
    require_same_code_and_numbers(unloads);
    if (number && words.count)
        remember(&words, words.decide_all && is_all_in_files ? number : 0);
    return number;
}

uint32_t native_stack_recognise(const uintptr_t *anchor) {
    if (RARELY(binaries_may_have_gone()))
        return 0;
    require_same_code_and_numbers(binaries_unloads());
    const struct known_stack *known = recall(anchor);
    if (RARELY(!known || !known->number))
        return 0;
    debt -= debt > 0;
    return known->number;
}

uint32_t native_stack_lock_and_intern(const uintptr_t *anchor, const char **trouble) {
    uint64_t unloads = 0;
    *trouble = unwinder_prepare(&unloads);
    if (!session_lock() || *trouble)
        return 0;
    require_same_code_and_numbers(unloads);
    debt -= debt > 0;
    const struct known_stack *known = recall(anchor);
    if (known && known->number)
        return known->number;
    bool is_worth_learning = !known && debt < BURST_OF_LESSONS * CAPTURES_PER_LESSON;
    return is_worth_learning ? learn(anchor, unloads, trouble) : unwind(trouble);
}
