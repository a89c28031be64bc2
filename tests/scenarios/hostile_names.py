"""Fails with the text of its argument in a file's name, a function's and a tensor's."""

import sys
from pathlib import Path

import torch
from torch import nn

text = sys.argv[1]
model = nn.Module()
model.register_parameter(text.replace(".", ""), nn.Parameter(torch.empty(1 << 28, device="cuda")))

scope = {"make": torch.empty}
with torch.device("cuda"):
    exec(compile(Path("markup.py").read_text(), "markup.py", "exec"), scope)
    exec(compile("early = make(1 << 22)", text, "exec"), scope)
    scope["fail"].__code__ = scope["fail"].__code__.replace(co_name=text)
    scope["fail"]()
