/* Reads the calling thread's own frames, with or without the GIL. A thread that is inside a C call
 * cannot pop its frames, and they keep their code objects alive. Nothing here writes to Python. */
#include "record/python_stack.h"

#include "record/intern.h"
#include "record/python_code.h"

#include <sys/uio.h>
#include <unistd.h>

enum {
    OWNED_BY_GENERATOR = 1,
    FIRST_SHIM_OWNER = 3,
    CODE_UNIT = 2,
    POINTER_TAG_BITS = 3,
    NO_OFFSET = -1,
};

/* Another thread may free the list of copies while we read it, so the kernel does the reading. */
static const char *bytecode_copy(const struct python_layout *layout, const char *code, int index) {
    const char *copy = NULL;
    const char *entries = pointer_at(code, layout->code_bytecode_copies) + sizeof(size_t);
    struct iovec to = {&copy, sizeof copy};
    struct iovec from = {(void *)(entries + (size_t)index * sizeof copy), sizeof copy};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == sizeof copy ? copy : NULL;
}

/* Returns false for a frame that CPython hides too: a shim, or one that has not yet started. */
static bool find_offset(const struct python_layout *layout, const char *frame, const char *code,
                        int64_t *offset) {
    if (layout->instruction_unit) {
        int64_t index = int_at(frame, layout->frame_instruction);
        *offset = index < 0 ? NO_OFFSET : index * layout->instruction_unit;
        return true;
    }
    int copy = layout->frame_bytecode_copy ? int_at(frame, layout->frame_bytecode_copy) : 0;
    const char *bytecode = copy ? bytecode_copy(layout, code, copy) : code + layout->code_bytecode;
    *offset = (intptr_t)pointer_at(frame, layout->frame_instruction) - (intptr_t)bytecode;
    if (*offset < -CODE_UNIT || *offset >= (int64_t)length_of(layout, code) * CODE_UNIT) {
        *offset = NO_OFFSET;
        return true;
    }
    int64_t first_traceable = (int64_t)int_at(code, layout->code_first_traceable) * CODE_UNIT;
    return *offset >= (frame[layout->frame_owner] == OWNED_BY_GENERATOR ? 0 : first_traceable);
}

static const char *code_of(const struct python *python, const char *frame) {
    const struct python_layout *layout = python->layout;
    if (layout->frame_owner && frame[layout->frame_owner] >= FIRST_SHIM_OWNER)
        return NULL;
    const char *tagged = pointer_at(frame, layout->frame_code);
    const char *code = tagged - ((uintptr_t)tagged & POINTER_TAG_BITS);
    return code && type_of(layout, code) == python->code_type ? code : NULL;
}

const char *python_innermost_frame(const struct python *python) {
    /* Finalisation frees the frames of daemon threads under them. */
    if (!python->layout || python->is_finalizing())
        return NULL;
    const char *thread = python->this_thread();
    const char *frame = thread ? pointer_at(thread, python->layout->thread_frame) : NULL;
    if (frame && python->layout->through_cframe)
        frame = pointer_at(frame, python->layout->cframe_frame);
    return frame;
}

/* Each holds a code object's number, and below that the bytecode offset + 1. */
static uint64_t frames[TRACE_MAX_FRAMES];

static size_t add_frames(const struct python *python, const char *frame, size_t depth) {
    bool by_version = frame && python_code_prepare(python);
    for (; frame && depth < TRACE_MAX_FRAMES;
         frame = pointer_at(frame, python->layout->frame_previous)) {
        const char *code = code_of(python, frame);
        int64_t offset = 0;
        if (code && find_offset(python->layout, frame, code, &offset))
            frames[depth++] = (uint64_t)python_code_intern(python, code, by_version) << 32 |
                              (uint32_t)(offset + 1);
    }
    return depth;
}

static void encode_frames(struct encoder *fields, const uint64_t *words, size_t depth) {
    encode_number(fields, depth);
    for (size_t i = 0; i < depth; i++) {
        encode_number(fields, words[i] >> 32);
        encode_number(fields, (uint32_t)words[i]);
    }
}

uint32_t python_stack_intern(const struct python *python, const char *outer_frames) {
    size_t depth = add_frames(python, python_innermost_frame(python), 0);
    if (outer_frames && !python->is_finalizing())
        depth = add_frames(python, outer_frames, depth);
    return depth ? intern_words(RECORD_PYTHON_STACK, frames, depth, encode_frames) : 0;
}
