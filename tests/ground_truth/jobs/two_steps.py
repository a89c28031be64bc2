"""torch-preflight's calibration, two steps of AdamW under autocast: two_steps.py MODEL"""

import sys

import torch
import torch.nn.functional as F


def transformer(kind):
    import transformers

    auto = transformers.AutoModelForCausalLM if kind == "gpt2" else transformers.AutoModel
    with torch.device("cuda"):
        model = auto.from_config(transformers.AutoConfig.for_model(kind))
    tokens = torch.randint(model.config.vocab_size - 1, (4, 128), device="cuda")

    def forward():
        if kind == "gpt2":
            output = model(input_ids=tokens, labels=tokens)
            return output.loss, output
        output = model(input_ids=tokens)
        return output.last_hidden_state.float().pow(2).mean(), output

    return model, forward


def resnet():
    import torchvision

    model = torchvision.models.resnet50().cuda()
    images = torch.randn(16, 3, 224, 224, device="cuda")
    targets = torch.randint(1000, (16,), device="cuda")
    return model, lambda: (F.cross_entropy(model(images), targets), None)


def step():
    optimizer.zero_grad()
    with torch.autocast("cuda", torch.bfloat16 if torch.cuda.is_bf16_supported() else torch.half):
        loss, _output_held_to_the_end = forward()
    loss.backward()
    optimizer.step()


model, forward = resnet() if sys.argv[1] == "resnet50" else transformer(sys.argv[1])
optimizer = torch.optim.AdamW(model.train().parameters())
step()
step()
