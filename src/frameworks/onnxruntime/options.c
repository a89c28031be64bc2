#include "frameworks/onnxruntime/options.h"

void advise_exact_growth(struct finding *finding, uint64_t frees, bool is_in_plan) {
    static const struct library_setting option = {"arena_extend_strategy", "kSameAsRequested",
                                                  "\"arena_extend_strategy\": \"kSameAsRequested\"",
                                                  CUDA_PROVIDER};
    advise(finding,
           REMEDY(EXACT_GROWTH, .frees = frees, .setting = option, .is_in_plan = is_in_plan),
           "Add %s to the CUDA provider's options%s.", option.typed,
           is_in_plan ? ", or the arena doubles as it grows" : "");
    finding->plan.has_no_dry_run = true;
}

void advise_shrinking(const char *opening, int device, uint64_t frees, struct finding *finding) {
    struct library_setting option = {"memory.enable_memory_arena_shrinkage",
                                     phrase("gpu:%d", device), .place = "RunOptions"};
    option.typed = phrase("add_run_config_entry(\"%s\", \"%s\")", option.name, option.value);
    advise(finding, REMEDY(EMPTY_CACHE, .frees = frees, .setting = option),
           "%s shrink the arena after each run: pass RunOptions with %s.", opening, option.typed);
}
