"""timm's inference benchmark: largest_batch.py BATCH[,SMALLER]... MODEL:PIXELS...

Each model steps down the batches until one runs. The last batch's failure ends the program.
"""

import sys

import timm
import torch

torch.backends.cudnn.benchmark = True
torch.backends.cuda.matmul.allow_tf32 = True


def infer(name, pixels, batch):
    with torch.device("meta"):  # drawing the weights on the CPU would take most of the time
        model = timm.create_model(name)
    model.to_empty(device="cuda").eval()
    images = torch.randn(batch, 3, pixels, pixels, device="cuda")
    for _ in range(2):
        with torch.no_grad(), torch.autocast("cuda", torch.half):
            model(images)


def largest_batch(name, pixels, batches):
    for batch in batches:
        torch.cuda.empty_cache()
        try:
            infer(name, pixels, batch)
            return batch
        except torch.OutOfMemoryError:
            if batch == batches[-1]:
                raise
    return None


for argument in sys.argv[2:]:
    name, pixels = argument.split(":")
    batch = largest_batch(name, int(pixels), [int(each) for each in sys.argv[1].split(",")])
    print(f"largest batch of {argument} is {batch}", flush=True)
