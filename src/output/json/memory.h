/* JSON for requests, blocks and devices. */
#pragma once

#include "output/json_values.h"
#include "output/report.h"

struct scope {
    const struct scene *scene;
    struct report_options options;
    const struct process *process;
};

json_object *moment(const struct scope *scope, uint64_t time_us);
json_object *frame_object(const struct frame *frame);
json_object *stack_array(const GArray *stack);
/* The driver is asked for a size as it stands, but a pool rounds it first, and a framework may
 * round a pin. */
void set_request(json_object *object, const struct scope *scope, uint64_t bytes,
                 struct trace_site site, bool is_rounded, bool is_pin);
const char *memory_name(enum trace_memory memory);
void set_ledger(json_object *object, const struct ledger *ledger);
void set_line_total(json_object *object, const struct source_line_total *total);
void set_contents(json_object *object, const struct scope *scope,
                  const struct inventory *inventory);
void set_pool(json_object *object, const struct pool *pool);
void set_device(json_object *object, const struct scope *scope, const struct inventory *device);
