"""Cases for the values of a dry run, with PyTorch alone. Prints what each gave, as JSON.

A case that takes a device runs on the host too, as its oracle. A line that must get a doubt says so
in its comment, and no other may get one.
"""

import copy
import json
import math
import sys
import threading
import traceback

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

CASES = []


def case(function):
    CASES.append(function)
    return function


def layer_output(*shape):
    """Floats that no kernel has computed."""
    return torch.randn(*shape[:-1], 8, device="cuda") @ torch.randn(8, shape[-1], device="cuda")


@case
def factories(device):
    made = torch.arange(2, 12, 3, device=device), torch.full((2,), 7, device=device)
    floats = torch.eye(2, device=device), torch.linspace(0, 1, 5, device=device)
    return *made, *floats, torch.tril_indices(3, 3, device=device), torch.triu_indices(2, 2)


@case
def scalars_on_either_side(device):
    x = torch.arange(1, 5, device=device)
    found = torch.bucketize(2.5, x), torch.isin(3, x)
    return x + 1, 7 - x, x & 2, 9 % x, 2**x, x / 2, torch.where(x > 2, x, 0), *found


@case
def in_place_through_views(device):
    x = torch.zeros(3, 4, dtype=torch.long, device=device)
    x[1] += 2
    x.t()[0].add_(5)
    x[x == 0] = -1
    x.index_put_((torch.tensor([0, 0], device=device),), x[1:].clone(), accumulate=True)
    return x.cummax(1), x[1].mode().values, x.cumsum_(1), torch.add(x, 1, out=x.new_empty(0))


@case
def output_over_its_own_input(device):
    x = torch.tensor([3.0, 4.0, 5.0], device=device)
    return x.mvlgamma_(2).round(), torch.cumsum(x, 0, out=x).round()


@case
def filled_piece_by_piece(device):
    lengths = torch.empty(3, dtype=torch.long, device=device)
    for index in range(3):
        lengths[index] = index + 1
    return torch.zeros(int(lengths.sum()), device=device)


@case
def sizes_from_values(device):
    x = torch.tensor([3, 0, 3, 1, 0], device=device)
    unique = *x.unique(return_inverse=True, return_counts=True), x.unique_consecutive()
    picked = x.nonzero(), x[x > 0], x.masked_select(x < 3), x.repeat_interleave(x)
    return *unique, *picked, x.bincount(), F.one_hot(x), torch.equal(x, x + 0), x.equal(x + 1)


@case
def sparse_entries_merge(device):
    places, amounts = torch.tensor([[2, 0, 2]]), torch.tensor([1.0, 2.0, 3.0])
    merged = torch.sparse_coo_tensor(places, amounts, (4,), check_invariants=False)
    merged = merged.to(device).coalesce()
    return merged.indices(), merged.values()


@case
def a_sparse_tensor_gives_no_facts():
    dense = torch.eye(3).to_sparse().cuda().to_dense()
    return len(dense.nonzero()) == 9  # doubt


@case
def large_masks(device):
    padding = torch.ones(64, 8000, dtype=torch.long)
    padding[1:, :100] = 0
    padding = padding.to(device)
    causal = torch.ones(1500, 1500, dtype=torch.bool, device=device).tril()
    both = causal[None, None] & padding[:2, None, None, :1500].bool()
    return padding.sum(1)[:3], bool(padding.all()), both.sum(), padding.nonzero().shape


@case
def modes_and_threads(device):
    results = []

    def count():
        results.append((torch.arange(6, device=device) > 1).nonzero().shape)

    for mode in (torch.inference_mode(), torch.autocast(device), torch.device(device)):
        with mode:
            count()
    thread = threading.Thread(target=count)
    thread.start()
    thread.join()
    x = torch.ones(2, device=device, requires_grad=True)
    x.register_hook(lambda _: count())
    x.sum().backward()
    return results


@case
def stale_bytes_are_no_size(device):
    stale = [torch.full((128,), 2**30 + 7, dtype=torch.int32).to(device) for _ in range(8)]
    mask = torch.ones(1000, dtype=torch.bool).to(device)
    del stale
    return mask.nonzero().shape


@case
def scaler_steps(device):
    model = nn.Linear(8, 8).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    scaler = torch.amp.GradScaler(device, growth_interval=2)
    for _ in range(3):
        scaler.scale(model(torch.ones(4, 8, device=device)).mean()).backward()
        scaler.step(optimizer)
        scaler.update()
    return scaler.get_scale(), optimizer.state[model.weight]["step"]


@case
def no_infinity_or_nan():
    for x in (layer_output(4, 4), layer_output(2048, 2048)):
        if x.isnan().any() or torch.isinf(x).any() or not torch.isfinite(x).all():
            return layer_output(1, 1).isnan()
    return True


@case
def random_numbers_follow_the_seed():
    host_state = torch.get_rng_state()
    torch.cuda.manual_seed(1)
    first, second = (torch.randint(1000, (9,), device="cuda").tolist() for _ in range(2))
    torch.cuda.manual_seed(1)
    is_repeated = first == torch.randint(1000, (9,), device="cuda").tolist() != second
    return is_repeated and torch.equal(host_state, torch.get_rng_state())


@case
def losses_and_probabilities_are_valid():
    labels = torch.arange(4, device="cuda")
    losses = [F.cross_entropy(layer_output(4, width), labels).item() for width in (10, 100_000)]
    total = layer_output(4, 10).softmax(-1).sum().item()
    sample = torch.distributions.Categorical(logits=layer_output(5000, 10)).sample()
    is_valid = all(0 < loss < math.inf for loss in losses) and abs(total - 4) < 1e-4
    return is_valid and set(sample.tolist()) == set(range(10))


@case
def tokens_vary_and_keep_off_the_ends():
    tokens = [layer_output(4, 150_000).argmax(-1).tolist() for _ in range(5)]
    tokens = {token for step in tokens for token in step}
    return len(tokens) == 20 and min(tokens) >= 1000 and max(tokens) < 140_000


@case
def routing_is_even_and_survives_checkpointing():
    router, expert, rows = nn.Linear(8, 4).cuda(), nn.Linear(8, 8).cuda(), []

    def mixture(x):
        chosen = router(x).softmax(-1).topk(2).indices
        result = torch.zeros_like(x)
        for number in range(4):
            tokens, _ = torch.where(chosen == number)  # doubt
            rows.append(len(tokens))
            result = result.index_add(0, tokens, expert(x[tokens]))
        return result

    checkpoint(mixture, layer_output(101, 8), use_reentrant=False).sum().backward()
    return rows == [51, 51, 50, 50] * 2


@case
def made_up_sizes_are_the_greatest():
    scores = layer_output(1000, 4)
    keep = scores[:, 0] > 0.9
    kept = scores[keep]  # doubt
    distinct = scores.long().unique()  # doubt
    return (len(kept), len(distinct)) == (1000, 4000) and keep.sum().item() == 1000


@case
def sizes_with_no_bound_are_grave():
    durations = (layer_output(1, 9)[0] * 5).long()
    torch.ones(9, device="cuda").repeat_interleave(durations)  # grave
    frames = durations.sum().item()
    torch.zeros(frames, 8, device="cuda")  # grave
    torch.ones(99, device="cuda")[: durations.max()]  # grave
    return True


def predicted_length():
    return int(layer_output(1, 1).item() * 100)


@case
def a_size_is_followed_to_the_caller_and_through_the_host():
    length = predicted_length() + 1
    torch.arange(length, device="cuda")  # grave
    mask = (layer_output(4, 4).cpu() > 0.5).cuda()
    mask.nonzero()  # doubt
    return True


@case
def branches_that_hide_work_are_grave():
    confidence = layer_output(4, 4).mean()
    if confidence > 2:  # grave
        layer_output(9, 9)
    if confidence.item() > 0:
        layer_output(9, 9)
    for _ in range(3):
        if confidence.item() > 0:  # grave
            break
    return True


@case
def bookkeeping_is_no_doubt():
    best, correct, history = math.inf, 0, []
    for step in range(3):
        logits = layer_output(8, 4)
        loss = logits.square().mean()
        correct += ((logits[:, 0] > 0.5) == logits[:, 1].bool()).sum().item()
        history.append(loss.item())
        print(f"{step} {loss:.3f} {correct / 8}", logits, file=sys.stderr)
        if loss.item() < best:
            best = loss.item()
            torch.save(logits, "best.pt")
        if logits.cpu().data_ptr() == 0:
            return layer_output(1, 1)
        if math.isnan(loss.item()) or loss > 1e4:
            break
    return len(history) == 3


@case
def the_best_so_far_is_a_slight_doubt():
    best, model = math.inf, nn.Linear(2, 2)
    for _ in range(2):
        loss = layer_output(2, 2).mean().item()
        if loss < best:  # doubt
            best, model = loss, copy.deepcopy(model)
    return True


@case
def an_arm_that_has_run_hides_nothing():
    best, model = math.inf, nn.Linear(2, 2)
    for step in range(2):
        loss = layer_output(2, 2).mean().softmax(0) + step
        if loss < best:
            best, model = loss, copy.deepcopy(model)
    return best.item() == 1


def loss_and_length():
    return layer_output(2, 2).mean().item(), 5


@case
def a_loss_does_not_taint_what_is_returned_with_it():
    _, length = loss_and_length()
    return len(torch.zeros(length, device="cuda")) == 5


@case
def a_replayed_graph_gives_no_facts():
    flags, graph = torch.zeros(8, dtype=torch.long, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        raised = flags + 0
    flags.fill_(1)
    graph.replay()
    return len(raised.nonzero()) == 8  # doubt


def resident_bytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * 4096


@case
def large_weights_on_the_host_take_no_ram():
    before = resident_bytes()
    model = nn.Sequential(nn.Embedding(65536, 1024), nn.Linear(16384, 16384)).half()
    on_host = resident_bytes()
    model = model.cuda().cpu()
    return max(on_host, resident_bytes()) - before < 50 << 20


@case
def many_small_weights_take_no_ram():
    before = resident_bytes()
    weights = [torch.empty(1 << 18, device="cuda").uniform_() for _ in range(300)]
    states = [torch.zeros_like(weight) for weight in weights]
    return resident_bytes() - before < 150 << 20 and states[0].sum().item() == 0


@case
def data_on_the_host_is_real():
    return 0.99 < torch.empty(1 << 20).normal_().half().float().std().item() < 1.01


@case
def batch_norm_across_ranks_is_no_doubt():
    ranks, layer = torch.distributed, torch.nn.SyncBatchNorm(8, device="cuda")
    ranks.init_process_group("nccl", store=ranks.HashStore(), rank=0, world_size=1)
    batch = torch.empty(4, 8, 64, 64, device="cuda")
    state = layer.weight, layer.bias, layer.running_mean, layer.running_var, layer.eps, 0.1
    # With one rank, the layer itself would take the plain way.
    output = torch.nn.modules._functions.SyncBatchNorm.apply(batch, *state, ranks.group.WORLD, 1)
    ranks.destroy_process_group()
    return output.shape == batch.shape


def plain(value):
    if isinstance(value, torch.Tensor):
        return value.tolist()
    return [plain(each) for each in value] if isinstance(value, tuple | list) else value


def result_of(function):
    try:
        if function.__code__.co_argcount:
            return [plain(function("cuda")), plain(function("cpu"))]
        return [plain(function()), True]
    except Exception:
        return [traceback.format_exc(), None]


def print_results(*cases):
    print(json.dumps({function.__name__: result_of(function) for function in cases}))


if __name__ == "__main__":
    print_results(*CASES)
