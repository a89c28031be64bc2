"""Runs cells in a real Jupyter kernel, and prints what appears under each."""

import json
import os
import sys

from jupyter_client.manager import KernelManager

CELLS = [
    "import torch; torch.cuda.mem_get_info(); cached = torch.empty(5, 1 << 20, device='cuda')",
    "torch.empty(1 << 40, device='cuda')",
    "1 + 1",
]

manager = KernelManager(transport="ipc", ip="kernel")
manager.start_kernel(env={**os.environ, "LD_PRELOAD": sys.argv[1]})
client = manager.client()
client.start_channels()
client.wait_for_ready(timeout=100)
shown = []
for cell in CELLS:
    messages = []
    client.execute_interactive(cell, output_hook=messages.append, timeout=100)
    shown.append([m["content"].get("text") or m["content"].get("ename") or "" for m in messages])
client.stop_channels()
manager.shutdown_kernel(now=True)
print(json.dumps(["".join(parts) for parts in shown]))
