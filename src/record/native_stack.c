#include "record/native_stack.h"

#include "record/intern.h"
#include "record/loader.h"
#include "record/modules.h"

#include <dlfcn.h>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

struct unwinder {
    __typeof__(unw_backtrace) *backtrace;
    __typeof__(unw_tdep_getcontext) *get_context;
    __typeof__(unw_init_local) *init;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_register;
    __typeof__(unw_flush_cache) *flush;
    unw_addr_space_t *address_space;
};

#define QUOTED(name) #name
#define FIND(library, macro) loader_find(library, QUOTED(macro))

/* Linked, or loaded globally, libunwind would take over C++ exceptions and break pthread_exit. */
static struct unwinder load(void) {
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        dlerror();
        return (struct unwinder){0};
    }
    struct unwinder unwinder = {
        FIND(library, unw_backtrace),        FIND(library, unw_tdep_getcontext),
        FIND(library, unw_init_local),       FIND(library, unw_step),
        FIND(library, unw_get_reg),          FIND(library, unw_flush_cache),
        FIND(library, unw_local_addr_space),
    };
    bool complete = unwinder.get_context && unwinder.init && unwinder.step &&
                    unwinder.get_register && unwinder.flush && unwinder.address_space;
    return complete ? unwinder : (struct unwinder){0};
}

static const struct unwinder *find_unwinder(void) {
    static const void *_Atomic found;
    if (found)
        return found;
    struct unwinder unwinder = load();
    return loader_publish(&found, &unwinder, sizeof unwinder);
}

/* unw_backtrace keeps a cache that nothing can flush, and so misreads code that was loaded where
 * other code used to be. Stepping is slow, but right. */
static __attribute__((noinline)) int step_through(const struct unwinder *unwinder, void **out) {
    unw_context_t context;
    unw_cursor_t cursor;
    unwinder->flush(*unwinder->address_space, 0, 0);
    if (unwinder->get_context(&context) < 0 || unwinder->init(&cursor, &context) < 0)
        return 0;
    int depth = 0;
    unw_word_t address = 0;
    while (depth < NATIVE_STACK_DEPTH && unwinder->step(&cursor) > 0 &&
           unwinder->get_register(&cursor, UNW_REG_IP, &address) == 0)
        out[depth++] = (void *)address;
    return depth;
}

bool native_stack_capture(struct native_stack *stack) {
    stack->depth = 0;
    const struct unwinder *unwinder = find_unwinder();
    if (!unwinder || !unwinder->backtrace)
        return false;
    if (modules_refresh())
        stack->depth = step_through(unwinder, stack->return_addresses);
    else
        stack->depth = unwinder->backtrace(stack->return_addresses, NATIVE_STACK_DEPTH);
    return true;
}

uint32_t native_stack_intern(const struct native_stack *stack) {
    static struct {
        uint32_t module;
        uintptr_t address;
    } frames[NATIVE_STACK_DEPTH];
    size_t depth = 0;
    for (int i = 0; i < stack->depth; i++) {
        if (!stack->return_addresses[i] || loader_is_ours(stack->return_addresses[i]))
            continue;
        /* One byte back is inside the call, and so on its line. */
        frames[depth].address = (uintptr_t)stack->return_addresses[i] - 1;
        frames[depth].module = modules_intern(&frames[depth].address);
        depth++;
    }
    if (depth == 0)
        return 0;

    struct encoder *fields = intern_begin(RECORD_NATIVE_STACK);
    encode_number(fields, depth);
    for (size_t i = 0; i < depth; i++) {
        encode_number(fields, frames[i].module);
        encode_number(fields, frames[i].address);
    }
    return intern_end(NULL);
}
