/* Figures and places in words. Results are interned, so they can go straight into a format. */
#pragma once

#include "base/phrase.h"
#include "scene/scene.h"

const char *phrase_shape(const struct shape *shape); /* float32[3, 4095]; empty for NULL */
const char *phrase_device(int ordinal);              /* GPU 3 */
const char *phrase_frame(const struct frame *frame); /* train.py:94 */
const char *phrase_place(struct place place);        /* train.py:94 via modeling.py:1047 */
const char *phrase_site(struct catalog *catalog, struct trace_site site); /* its place */
const char *phrase_process(const struct process *process);    /* rank 2, pid 77 on node1 */
const char *phrase_listed(const struct inventory *device);    /* pid 77 (python) */
const char *phrase_pool(const struct pool *pool);             /* PyTorch, or: the pool "kv" */
const char *phrase_cache(const struct pool *pool);            /* PyTorch's cache, or the same */
const char *phrase_blocks(const struct framework *framework); /* tensors */
const char *phrase_host_room(const struct host_memory *host);
const char *phrase_error(uint32_t status); /* CUDA error 700 (illegal memory access) */
const char *phrase_operation(struct operation operation);    /* aten::bmm in BmmBackward0 */
const char *phrase_role(const char *role, bool is_inferred); /* gradient? */
const char *phrase_name(const struct identity *identity);    /* lm_head.weight; NULL if none */
const char *phrase_holder(const struct holder *holder);      /* history[*], in train() at a.py:9 */
/* 4.00 MiB float32[1024, 1024] cache[3] from a.py:9 */
const char *phrase_block(const struct process_state *state, const struct allocation *block);
/* A sentence for a process of a dry run; else NULL. */
const char *phrase_simulated(const struct process *process);
const char *moment_name(enum moment_kind kind);       /* peak */
const char *phrase_moment(const struct scene *scene); /* the peak, 5.2 s into the run */
