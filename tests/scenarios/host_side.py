"""Programs that pin more than the host can give."""

import torch
from knobs import run_case


def quantiser(samples=1024, hidden=5120, buffers=2, pin_less=None, unpin=False):
    """Keeps the calibration activations that go into a layer, and those that come out."""
    weights = torch.empty(hidden, hidden, device="cuda")
    if pin_less:
        samples = pin_less // (4096 * hidden * 2)
    shape, pinned = (samples, 4096, hidden), not unpin
    kept = [torch.empty(shape, dtype=torch.bfloat16, pin_memory=pinned) for _ in range(buffers)]
    return weights, kept


def loader(unpin=False):
    weights = torch.empty(1024, 1024, device="cuda")
    batches = [torch.zeros(6 << 20, dtype=torch.uint8)] * 4
    return weights, list(torch.utils.data.DataLoader(batches, pin_memory=not unpin))


run_case(globals())
