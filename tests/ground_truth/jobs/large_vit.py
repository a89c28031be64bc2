"""The ViT-L/16 of pytorch-memory-optim, tuned on 64 images: large_vit.py float32|mixed|bfloat16"""

import sys

import torch
import torch.nn.functional as F
import torchvision

is_mixed = sys.argv[1] == "mixed"
dtype = torch.bfloat16 if sys.argv[1] == "bfloat16" else torch.float
with torch.device("meta"):
    model = torchvision.models.vit_l_16(num_classes=10).to(dtype)
model.to_empty(device="cuda")
optimizer = torch.optim.Adam(model.parameters())
scaler = torch.amp.GradScaler(enabled=is_mixed)
for _ in range(4):
    images = torch.empty(64, 3, 224, 224, device="cuda")
    with torch.autocast("cuda", torch.half, enabled=is_mixed):
        logits = model(images.to(dtype))
    loss = F.cross_entropy(logits.float(), torch.randint(10, (64,), device="cuda"))
    optimizer.zero_grad()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
with torch.no_grad(), torch.autocast("cuda", torch.half, enabled=is_mixed):
    model.eval()(images.to(dtype))
