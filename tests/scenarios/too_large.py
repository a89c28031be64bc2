"""Programs that ask for one tensor that is too large, or whose idle memory is in pieces."""

import collections

import torch
from knobs import run_case
from nets import language_model, take, tokens_for, train_step


def large_vocabulary(batch=16, length=2048, vocabulary=64000, depth=2):
    model = language_model(vocabulary=vocabulary, depth=depth)
    train_step(model, torch.optim.SGD(model.parameters()), tokens_for(batch, length))


def eager_attention(length=8192, fused_attention=False):
    model = language_model(depth=2, fused=fused_attention)
    train_step(model, torch.optim.SGD(model.parameters()), tokens_for(1, length))


def wide_hidden_layer(batch=65536):
    model = torch.nn.Sequential(torch.nn.Linear(784, 16384, device="cuda"), torch.nn.ReLU())
    model(torch.zeros(batch, 784, device="cuda")).mean().backward()


def column_minus_row(squeeze=False):
    predicted = torch.zeros(60000, 1, device="cuda")
    target = torch.zeros(60000, device="cuda")
    return ((predicted.squeeze() if squeeze else predicted) - target).square().mean()


def pairwise_distances(pieces=1):
    queries, keys = torch.zeros(3000, 256, device="cuda"), torch.zeros(5000, 256, device="cuda")
    return [(part[:, None] - keys[None]).square().sum(-1) for part in queries.chunk(pieces)]


def one_long_sample(length=6000):
    """A bounded cache has filled by then, which is no leak."""
    model = language_model(depth=8)
    optimizer = torch.optim.SGD(model.parameters())
    recent = collections.deque(maxlen=4)
    for size in [400, 512, 300, 480, 256, 500, 384, 450, 320, 410, 500, 260, length, 300]:
        recent.append(take(250))
        train_step(model, optimizer, tokens_for(8, size))


def small_results_pin_segments(rounds=6, mib=1100, final_mib=2500):
    """Each scratch buffer is a little larger than the last, so none fits an earlier hole."""
    kept = []
    scratch = [take(mib + 20 * step) for step in range(rounds)]
    for step in range(rounds):
        scratch[step] = None
        kept += [take(30), take(mib + 20 * step - 30)]
    del kept[1::2]
    return kept, take(final_mib)


def evaluation_after_three_phases():
    """Each phase leaves a small result inside the segment of its large scratch buffer."""
    results = []
    for phase in range(3):
        take(2000 + 100 * phase)
        results += [take(20), take(1900 + 100 * phase), take(70)]
    del results[1::3]
    model = language_model(vocabulary=32000, depth=1)
    with torch.no_grad():
        model(tokens_for(9, 2048))


def hole_on_another_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        take(5000)
        kept = take(30)
    return kept, take(1500), take(1800)


def hole_in_a_private_pool():
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        take(4000)
        kept = take(30)
    return kept, take(1000), take(1100), take(1200), take(900)


if __name__ == "__main__":
    torch.cuda.mem_get_info()  # makes the context
    run_case(globals())
