"""Runs each kind of layer that PyTorch gives to cuDNN, and prints what it did as JSON."""

import json
import warnings

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.rnn import pack_padded_sequence

MIB = 1 << 20


def leaf(*sizes, device="cuda", **options):
    return torch.empty(*sizes, device=device, **options).zero_().requires_grad_()


def passing(make_layer, *sizes, prepare=lambda x: x, **options):
    def case(device):
        layer = make_layer().to(device, **options)
        output = layer(prepare(leaf(*sizes, device=device, **options)))
        while isinstance(output, tuple):
            output = output[0]
        return output

    return case


def ctc_loss(device):
    scores = leaf(50, 4, 20, device=device).log_softmax(2)
    labels = torch.ones(40, dtype=torch.int32)
    return F.ctc_loss(scores, labels, (50,) * 4, (10,) * 4, reduction="none")


def resampled(device):
    grid = F.affine_grid(leaf(2, 2, 3, device=device), [2, 3, 8, 8], align_corners=True)
    return F.grid_sample(leaf(2, 3, 16, 16, device=device), grid, align_corners=True)


def attention(device):
    query = leaf(2, 4, 128, 64, device=device, dtype=torch.bfloat16)
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION if device == "cuda" else SDPBackend.MATH):
        return F.scaled_dot_product_attention(query, query, query, is_causal=True)


def packed(x):
    return pack_padded_sequence(x, [5, 3, 2])


LAST = {"memory_format": torch.channels_last}
LAYERS = {
    "conv1d": passing(lambda: nn.Conv1d(3, 8, 3), 2, 3, 32),
    "conv2d": passing(lambda: nn.Conv2d(3, 8, 3, stride=2), 2, 3, 32, 32),
    "conv3d": passing(lambda: nn.Conv3d(3, 8, 3), 2, 3, 8, 8, 8),
    "transposed": passing(lambda: nn.ConvTranspose2d(8, 4, 4, 2), 2, 8, 8, 8),
    "grouped": passing(lambda: nn.Conv2d(8, 8, 3, groups=2), 2, 8, 8, 8, dtype=torch.bfloat16),
    "depthwise": passing(lambda: nn.Conv2d(8, 8, 3, groups=8), 2, 8, 8, 8, **LAST),
    "double": passing(lambda: nn.Conv2d(3, 8, 3), 2, 3, 8, 8, dtype=torch.double),
    "batch norm": passing(lambda: nn.BatchNorm2d(8), 2, 8, 8, 8),
    "batch norm, channels last": passing(lambda: nn.BatchNorm2d(8), 2, 8, 8, 8, **LAST),
    "rnn": passing(lambda: nn.RNN(6, 8, bias=False), 5, 3, 6),
    "gru": passing(lambda: nn.GRU(6, 8, 3, dropout=0.5, batch_first=True), 5, 3, 6),
    "lstm": passing(lambda: nn.LSTM(6, 8, 2, bidirectional=True, proj_size=4), 5, 3, 6),
    "packed": passing(lambda: nn.LSTM(6, 8), 5, 3, 6, prepare=packed),
    "ctc": ctc_loss,
    "grid sampler": resampled,
    "attention": attention,
}


def outcome(case):
    output = case("cuda")
    output.sum().backward()
    return {
        "shape": output.shape,
        "shape on the CPU": case("cpu").shape,
        "backward": output.grad_fn.name(),
    }


def transient(action):
    """The bytes that an action takes and gives back."""
    torch.cuda.reset_peak_memory_stats()
    _result = action()
    return torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()


def convolution_workspace(batch, dtype=torch.float, **layout):
    x = torch.empty(batch, 64, 64, 64, device="cuda", dtype=dtype, **layout)
    weight = torch.empty(64, 64, 3, 3, device="cuda", dtype=dtype, **layout)
    torch.cuda.empty_cache()
    return transient(lambda: F.conv2d(x, weight, padding=1))


def convolution_workspaces():
    workspaces = {
        "float": convolution_workspace(8),
        "half": convolution_workspace(16, torch.half),
        "channels last": convolution_workspace(8, **LAST),
    }
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        workspaces["no TF32"] = convolution_workspace(8)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        workspaces["benchmark"] = convolution_workspace(32)
    most_of_the_card = int(torch.cuda.mem_get_info()[0] / MIB * 0.4)
    workspaces["no room"] = convolution_workspace(most_of_the_card)
    return workspaces


def reserve(kind):
    layer = kind(123, 320, 4).cuda()
    output, _ = layer(torch.empty(1000, 25, 123, device="cuda"))
    return output.grad_fn._saved_result3.numel()


def weights_lie_together():
    layer = nn.LSTM(6, 8, 2, bidirectional=True, proj_size=4).cuda()
    spans = sorted((p.data_ptr(), p.data_ptr() + p.nbytes) for p in layer.parameters())
    return [end for _, end in spans[:-1]] == [start for start, _ in spans[1:]]


def attention_workspace(length):
    query, key, value = (leaf(2, 8, length, 64, dtype=torch.half) for _ in range(3))
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        output = F.scaled_dot_product_attention(query, key, value)
    gradient = torch.empty_like(output)
    return transient(
        lambda: torch.autograd.grad(output, (query, key, value), gradient, retain_graph=True)
    )


warnings.filterwarnings("error", "RNN module weights")
results = {}
for mode in ("benchmark", "deterministic"):  # PyTorch shares no plans between these
    with torch.backends.cudnn.flags(enabled=True, **{mode: True}):
        results[mode] = {name: outcome(case) for name, case in LAYERS.items()}
results["convolution workspaces"] = convolution_workspaces()
results["reserves"] = {"lstm": reserve(nn.LSTM), "gru": reserve(nn.GRU)}
results["weights lie together"] = weights_lie_together()
results["attention workspace"] = attention_workspace(4096)
print(json.dumps(results))
