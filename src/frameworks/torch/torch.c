#include "frameworks/torch/torch.h"

#include "base/phrase.h"
#include "frameworks/torch/allocator/allocator.h"
#include "frameworks/torch/allocator/cache.h"
#include "frameworks/torch/allocator/environment.h"
#include "frameworks/torch/operators.h"
#include "measure/replay.h"
#include "measure/thresholds.h"
#include "tensors/activity.h"

enum { TRIED_MAX_SPLIT_MIB = 128 };

static const struct landmark landmarks[] = {
    {"/torch/nn/modules/module.py", "_call_impl", DOING_FORWARD},
    {"/torch/nn/modules/module.py", "_apply", DOING_WEIGHTS},
    {"/torch/nn/modules/module.py", "load_state_dict", DOING_WEIGHTS},
    {"/torch/nn/modules/", "__init__", DOING_WEIGHTS},
    {"/torch/nn/parameter.py", "__deepcopy__", DOING_WEIGHTS},
    {"/torch/nn/parameter.py", "materialize", DOING_WEIGHTS},
    {"/transformers/models/", "__init__", DOING_WEIGHTS},
    {"/accelerate/utils/modeling.py", "set_module_tensor_to_device", DOING_WEIGHTS},
    {"/transformers/core_model_loading.py", NULL, DOING_WEIGHTS},
    {"", "from_pretrained", DOING_WEIGHTS},
    {"/torch/nn/functional.py", "cross_entropy", DOING_FORWARD},
    {"/torch/autograd/graph.py", "_engine_run_backward", DOING_BACKWARD},
    {"/torch/autograd/__init__.py", "backward", DOING_BACKWARD},
    {"/torch/autograd/__init__.py", "grad", DOING_BACKWARD},
    {"/torch/optim/", "_init_group", DOING_STATE},
    {"/torch/optim/adagrad.py", "__init__", DOING_STATE},
    {"/torch/optim/optimizer.py", "load_state_dict", DOING_STATE},
    {"/torch/optim/optimizer.py", "wrapper", DOING_STEP},
    {"/torch/nn/parallel/distributed.py", "_ddp_init_helper", DOING_COMMUNICATION},
    {"/torch/nn/parallel/distributed.py", "_pre_forward", DOING_COMMUNICATION},
    {"/torch/nn/parallel/scatter_gather.py", NULL, DOING_INPUT},
    {"/torch/distributed/utils.py", "_to_kwargs", DOING_INPUT},
    {"/torch/distributed/distributed_c10d.py", NULL, DOING_COMMUNICATION},
    {"/torch/distributed/fsdp/", "__init__", DOING_WEIGHTS},
    {"/torch/distributed/fsdp/", "unshard", DOING_COMMUNICATION},
    {"/torch/distributed/fsdp/", "wait_for_unshard", DOING_COMMUNICATION},
    {"/torch/utils/data/", NULL, DOING_INPUT},
    {0},
};

static const struct checkpoint_loader loaders[] = {
    {"/torch/serialization.py", "torch.load", "map_location=\"cpu\"", .restores_device = true},
    {"/safetensors/", "load_file", "device=\"cpu\"", .restores_device = false},
    {0},
};

static uint64_t segment_bytes(const struct process *process, uint64_t bytes) {
    struct allocator_settings settings = torch_settings_at(process->catalog, NULL, NULL);
    struct cache *sizes = cache_new(&settings, ANY_SIZE, TIES_BY_ADDRESS);
    uint64_t segment = cache_segment_bytes(sizes, MIN(bytes, ANY_SIZE));
    cache_free(sizes);
    return segment;
}

static uint64_t cap(const struct process *process, int device) {
    struct allocator_case setup = allocator_case_of(process, device, NULL);
    double fraction = setup.settings.fraction;
    return fraction < 1 ? (uint64_t)(fraction * (double)setup.capacity) : 0;
}

static bool has_expandable(const struct catalog *catalog) { return torch_release(catalog) >= 1; }

/* Lost history, the exact sizes asked for, and slack that the margin covers overturn no answer. */
static struct trial trial_from(const struct allocator_trial *trial) {
    unsigned slight = DOUBT_HISTORY | DOUBT_REQUEST_SIZES;
    bool covers_slack = trial->margin >= trial->kept_back;
    unsigned grave = trial->doubts & ~(slight | (covers_slack ? DOUBT_KEPT_BACK : 0));
    return (struct trial){.fits = trial->fits,
                          .is_certain = trial->certain,
                          .likely_fits = trial->fits && (trial->certain || !grave),
                          .fits_unless_private = trial->fits && covers_slack &&
                                                 !(grave & ~(DOUBT_PRIVATE_POOL | DOUBT_ADDRESSES)),
                          .is_bounded = !(trial->doubts & DOUBTS_UNBOUNDED),
                          .stops_early = trial->stop.early,
                          .margin = trial->margin,
                          .shortfall = trial->shortfall,
                          .doubt = allocator_doubt_text(trial->doubts)};
}

/* No setting is advised where expandable segments are on, and max_split_size_mb only for memory
 * that lies idle. */
static size_t trials_worth_making(const struct allocator_case *setup) {
    const struct refusal *request = setup->failure;
    uint64_t idle = request->pool_reserved - request->pool_allocated;
    if (setup->settings.expandable)
        return 0;
    if (!request->has_totals)
        return 2;
    return idle > request->bytes / UNSPLIT_IDLE_DIVISOR &&
                   is_share(idle, setup->capacity, NOTABLY_IDLE_SHARE)
               ? 2
               : 1;
}

static void replay(const struct refusal *request, struct replay *result) {
    const struct catalog *catalog = request->process->catalog;
    struct allocator_case setup =
        allocator_case_of(request->process, request->origin.device, request);
    struct allocator_trial trials[] = {allocator_trial_of(&setup), allocator_trial_of(&setup)};
    trials[0].settings.expandable = true;
    trials[1].settings.max_split = TRIED_MAX_SPLIT_MIB * MIB;
    struct allocator_match match = allocator_replay(&setup, trials, trials_worth_making(&setup));
    bool is_exact = match.exact && !(match.doubts & (DOUBTS_UNBOUNDED | DOUBT_SPILLED));
    *result = (struct replay){
        .shortfall = is_exact ? match.shortfall : 0,
        .largest_hole = match.largest_hole,
        .maybe_private = match.maybe_private,
        .private_doubt = allocator_doubt_text(DOUBT_PRIVATE_POOL),
        .segments_grow = setup.settings.expandable,
        /* Under WSL, expandable segments are reported to fail for want of addresses. */
        .prefers_unsplit = catalog_fact(catalog, "wsl") || !has_expandable(catalog),
        .growing = trial_from(&trials[0]),
        .unsplit = trial_from(&trials[1])};
}

static const char *pairs_for(const struct catalog *catalog, enum setting setting) {
    struct allocator_settings now = torch_settings_at(catalog, NULL, NULL);
    switch (setting) {
    case SETTING_GROWING_SEGMENTS:
        return has_expandable(catalog) ? "expandable_segments:True" : NULL;
    case SETTING_UNSPLIT_SEGMENTS:
        return phrase("max_split_size_mb:%d", TRIED_MAX_SPLIT_MIB);
    case SETTING_FIXED_SEGMENTS:
        return now.expandable ? "expandable_segments:False" : NULL;
    case SETTING_NO_CAP:
        return now.names_fraction ? "per_process_memory_fraction:1.0" : NULL;
    case SETTING_EXACT_PINS:
        /* A release rejects options that it lacks, so it has to be known. With only the first of
         * these set, some reuse a block that is too small. */
        return catalog_fact(catalog, "torch") && torch_release(catalog) >= 14
                   ? "pinned_max_round_threshold_mb:128,pinned_max_cached_size_mb:128"
                   : NULL;
    }
    return NULL;
}

static const char *setting(const struct catalog *catalog, enum setting wanted) {
    const char *pairs = pairs_for(catalog, wanted);
    return pairs ? torch_settings_with(catalog, pairs) : NULL;
}

static const char *growing_warnings(const struct inventory *device) {
    return phrase("%s%s", device->is_under_wsl ? " " WSL_EXPANDABLE_WARNING : "",
                  device->usage->has_slept
                      ? " A sleep mode may refuse to run with expandable segments."
                      : "");
}

const struct framework torch_framework = {
    .key = TRACE_FRAMEWORK_TORCH,
    .name = "PyTorch",
    .words =
        {
            .block = "tensor",
            .cache = "PyTorch's cache",
            .set_device = "torch.cuda.set_device(local_rank)",
            .flush = "torch.cuda.empty_cache()",
            .flush_short = "empty_cache()",
            .set_cap = "torch.cuda.set_per_process_memory_fraction",
            .no_grad = "torch.no_grad()",
            .recompute = "torch.utils.checkpoint",
            .unpin = "pin_memory=False, in a DataLoader too",
            .private_pool = "MemPool",
            .capture = "torch.cuda.graph",
            .share_pool =
                "torch.cuda.graph(g, pool=shared), with shared = torch.cuda.graph_pool_handle()",
            .growing_segments = "expandable segments",
            .growing_option = "expandable_segments",
            .lacks_growing = "Expandable segments would cure it, but need PyTorch 2.1.",
        },

    .binary = "/libtorch",
    .allocator_binary = "/libc10_cuda",
    .binaries = LIST("libc10", "libtorch"),
    .namespaces = LIST("c10::", "at::"),
    .package = "torch",
    .directory_fact = "torch_directory",
    .generated_files = LIST("<eval_with_key>", "/torchinductor_"),
    .variables = LIST("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"),

    .landmarks = landmarks,
    .loaders = loaders,
    .sharding_files = LIST("/fsdp/", "/deepspeed/"),
    .read_operation = torch_read_operation,
    .is_backward_node = torch_is_backward_node,

    .always_gives_totals = true,
    .rounds_pins = true,
    .block_unit = LEAST_BLOCK,
    .segment_bytes = segment_bytes,
    .flush_at = torch_flush_at,
    .flushless_region = torch_flushless_region,
    .cap = cap,
    .replay = replay,
    .setting = setting,
    .growing_warnings = growing_warnings,
};
