/* Reads the calling thread's own frames, with or without the GIL. A thread that is inside a C call
 * cannot pop its frames, and they keep their code objects alive. Nothing here writes to Python. */
#include "record/python/python_stack.h"

#include "record/core/intern.h"
#include "record/python/python_code.h"
#include "record/python/python_exit.h"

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

static const char *untagged(const char *pointer) {
    return pointer - ((uintptr_t)pointer & POINTER_TAG_BITS);
}

static inline const char *code_of(const struct python *python, const char *frame) {
    const struct python_layout *layout = python->layout;
    if (layout->frame_owner && frame[layout->frame_owner] >= FIRST_SHIM_OWNER)
        return NULL;
    const char *code = untagged(pointer_at(frame, layout->frame_code));
    return code && type_of(layout, code) == python->code_type ? code : NULL;
}

static bool can_read(const struct python *python) {
    return python->layout && python_frames_are_kept();
}

const char *python_innermost_frame(const struct python *python) {
    return can_read(python) ? innermost_frame_of(python->layout, python->this_thread()) : NULL;
}

/* A stack is this thread's frames and then the lent ones. Either may be NULL. */
enum { PARTS = 2 };

static SIDE_PATH uint32_t intern_by_content(const struct python *python,
                                            const char *const parts[PARTS]) {
    static uint64_t numbers[2 + 2 * TRACE_MAX_FRAMES] = {RECORD_PYTHON_STACK};
    size_t depth = 0;
    for (int part = 0; part < PARTS; part++)
        for (const char *frame = parts[part]; frame && depth < TRACE_MAX_FRAMES;
             frame = pointer_at(frame, python->layout->frame_previous)) {
            const char *code = code_of(python, frame);
            int64_t offset = 0;
            if (!code || !find_offset(python->layout, frame, code, &offset))
                continue;
            numbers[2 + 2 * depth] = python_code_intern(python, code);
            numbers[3 + 2 * depth++] = (uint64_t)(offset + 1);
        }
    numbers[1] = depth;
    return depth ? intern_numbers(numbers, 2 + 2 * depth) : 0;
}

static const void *_Atomic lasting_interpreter; /* the main one, once it cannot be restarted */

void python_stack_rule_out_restart(void) {
    const struct python *python = python_find();
    if (python->layout && python->layout->code_version && python->main_interpreter)
        lasting_interpreter = python->main_interpreter();
}

/* From 3.12 each code object has a serial number, its version, which no other object of that
 * interpreter ever gets. A subinterpreter, or a restarted one, counts from 1 again. A thread with
 * no state has only frames lent by PyTorch, which runs in the main interpreter. */
static bool versions_are_unique(const char *thread) {
    const void *interpreter = lasting_interpreter;
    return interpreter && (!thread || pointer_at(thread, THREAD_INTERPRETER) == interpreter);
}

/* Writes a word for each frame, of its code's version, its instruction and its owner, and returns
 * an empty key if such words do not determine the stack. One more word stands for the file
 * names, which importlib can replace in a live object. */
static SIDE_PATH struct memo_key read_versions(const struct python_layout *layout,
                                               const char *const parts[PARTS]) {
    enum { OWNER_BITS = 2, PLACE_LIMIT = 1 << (32 - OWNER_BITS) };
    static uint64_t words[1 + TRACE_MAX_FRAMES + 1] = {KEY_PYTHON_VERSIONS};
    const size_t owner_at = layout->frame_owner, copy_at = layout->frame_bytecode_copy,
                 version_at = layout->code_version, file_at = layout->code_file;
    uint64_t files = 0, folded = KEY_PYTHON_VERSIONS;
    size_t depth = 0;
    for (int part = 0; part < PARTS; part++)
        for (const char *frame = parts[part]; frame; frame = pointer_at(frame, FRAME_PREVIOUS)) {
            uint8_t owner = (uint8_t)frame[owner_at];
            if (owner >= FIRST_SHIM_OWNER)
                continue;
            const char *code = untagged(pointer_at(frame, FRAME_CODE));
            uint64_t version = code ? (uint32_t)int_at(code, version_at) : 0;
            uint64_t place = (uintptr_t)pointer_at(frame, FRAME_INSTRUCTION) - (uintptr_t)code;
            if (RARELY(!version || place >= PLACE_LIMIT || depth == TRACE_MAX_FRAMES ||
                       (copy_at && int_at(frame, copy_at))))
                return (struct memo_key){0};
            uint64_t word = version << 32 | place << OWNER_BITS | owner;
            words[++depth] = word;
            folded = memo_fold(folded, word);
            files = 3 * files + (uintptr_t)pointer_at(code, file_at);
        }
    words[depth + 1] = files;
    return (struct memo_key){words, depth + 2, memo_fold(folded, files)};
}

static uint32_t intern_parts(const struct python *python, const char *thread,
                             const char *const parts[PARTS]) {
    struct memo_key key = {0};
    if (versions_are_unique(thread))
        key = read_versions(python->layout, parts);
    uint32_t number = key.count ? intern_recall(&key) : 0;
    if (!RARELY(!number))
        return number;
    number = intern_by_content(python, parts);
    return key.count ? intern_remember(&key, number) : number;
}

uint32_t python_stack_intern(const struct python *python, struct lent_frames *lent) {
    if (RARELY(!can_read(python)))
        return 0;
    const char *thread = python->this_thread();
    const char *own = innermost_frame_of(python->layout, thread);
    if (!own && !lent)
        return 0;
    if (!own && lent->number && lent->numbered_in == session_generation())
        return lent->number;
    uint32_t number =
        intern_parts(python, thread, (const char *[PARTS]){own, lent ? lent->innermost : NULL});
    if (RARELY(!own))
        *lent = (struct lent_frames){lent->innermost, number, session_generation()};
    return number;
}
