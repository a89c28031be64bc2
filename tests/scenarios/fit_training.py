"""Small training jobs for oomtrace-fit. The argument names one, and each prints PyTorch's peaks."""

import sys

import torch
from torch import nn


def train(model, batches):
    optimizer = torch.optim.AdamW(model.parameters())
    for batch in batches:
        model(batch).float().square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()


def varied_lengths():
    """Each length leaves segments that the next cannot use, so the cache far exceeds the need."""
    with torch.device("cuda"):
        layers = [nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True) for _ in range(4)]
        lengths = (500, 900, 700, 1300, 1100, 1500)
        train(nn.Sequential(*layers), (torch.randn(16, length, 1024) for length in lengths))


def convolutions():
    with torch.device("cuda"):
        stages = [
            nn.Sequential(nn.Conv2d(64, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU())
            for _ in range(12)
        ]
        train(nn.Sequential(*stages), (torch.randn(32, 64, 128, 128) for _ in range(3)))


def decoder():
    """In half precision each convolution asks for a workspace as large as its input and output."""
    with torch.device("cuda"):
        stages = [
            nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(wide, wide // 2, 3, padding=1))
            for wide in (512, 256, 128)
        ]
        batches = (torch.randn(8, 512, 64, 64).half() for _ in range(3))
        train(nn.Sequential(*stages).half(), batches)


globals()[sys.argv[1]]()
print(torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved())
