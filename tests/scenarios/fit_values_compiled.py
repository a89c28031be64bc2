"""Like fit_values.py, for torch.compile, Triton, and libraries with kernels of their own."""

import bitsandbytes
import torch
import torchvision
import triton
import triton.language as tl
from fit_values import layer_output, print_results
from torch import nn


def traced_with_symbolic_sizes(device):
    @torch.compile(backend="aot_eager", dynamic=True, fullgraph=True)
    def shifted(x):
        return (x * x.shape[0] + 1) % x.shape[0] | 2, 2**x

    return [shifted(torch.arange(count, device=device)) for count in (3, 5)]


def compiled_kernels_give_no_facts():
    layer = nn.Linear(8, 8).cuda()

    @torch.compile
    def step(x, count):
        count += 1
        return layer(x).sum(), count > 0

    count = torch.zeros(6, dtype=torch.long, device="cuda")
    loss, is_counted = step(layer_output(4, 8), count)
    loss.backward()
    sizes = [len(is_counted.nonzero())]  # doubt
    sizes.append(len(count.nonzero()))  # doubt
    return sizes == [6, 6]


def a_graph_break_has_values(device):
    @torch.compile(backend="eager")
    def picked(x):
        return x[x > 1] + int(x.sum())

    return picked(torch.arange(4, device=device))


@triton.jit
def copy_kernel(source, target):
    tl.store(target + tl.arange(0, 4), tl.load(source + tl.arange(0, 4)))


def tritons_output_is_no_fact():
    source = torch.arange(4, device="cuda")
    target = torch.zeros_like(source)
    copy_kernel[(1,)](source, target)
    copied = target.nonzero()  # doubt
    return (len(source.nonzero()), len(copied)) == (3, 4)


def known_boxes_are_suppressed(device):
    boxes = torch.tensor([[0.0, 0, 9, 9], [0, 0, 9, 8], [20, 20, 30, 30]], device=device)
    return torchvision.ops.nms(boxes, torch.tensor([0.5, 0.9, 0.1], device=device), 0.5)


def made_up_boxes_are_all_kept():
    return len(torchvision.ops.nms(layer_output(50, 4), torch.ones(50).cuda(), 0.5)) == 50


def quantised_layers_train():
    model = nn.Sequential(
        bitsandbytes.nn.Linear4bit(256, 256, compute_dtype=torch.half, quant_type="nf4"),
        bitsandbytes.nn.Linear8bitLt(256, 256, has_fp16_weights=False, threshold=6.0),
        nn.Linear(256, 4096, dtype=torch.half),
    ).cuda()
    states = []
    for optimizer_type in (bitsandbytes.optim.AdamW8bit, bitsandbytes.optim.PagedAdamW8bit):
        optimizer = optimizer_type(model[2].parameters())
        model(layer_output(8, 256).half()).sum().backward()
        optimizer.step()
        states.append(optimizer.state[model[2].weight]["state1"].dtype)
    return states == [torch.uint8] * 2


if __name__ == "__main__":
    print_results(
        traced_with_symbolic_sizes,
        compiled_kernels_give_no_facts,
        a_graph_break_has_values,
        tritons_output_is_no_fact,
        known_boxes_are_suppressed,
        made_up_boxes_are_all_kept,
        quantised_layers_train,
    )
