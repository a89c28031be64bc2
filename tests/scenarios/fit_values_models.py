"""Like fit_values.py, for Hugging Face's models and checkpoints."""

import os
import threading

import torch
import torch.nn.functional as F
from fit_values import print_results, resident_bytes
from transformers import AutoModelForCausalLM, LlamaConfig, MixtralConfig

SHAPE = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 1}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2}


def model_on(device, config_type=LlamaConfig, **options):
    with torch.device(device):
        return AutoModelForCausalLM.from_config(config_type(**{**SHAPE, **HEADS, **options}))


def only_a_padded_mask_reaches_attention(device):
    model, attend, masks = model_on(device, vocab_size=50), F.scaled_dot_product_attention, []

    def spy(*args, attn_mask=None, **options):
        masks.append(attn_mask)
        return attend(*args, attn_mask=attn_mask, **options)

    F.scaled_dot_product_attention = spy
    ones = torch.ones(2, 6, dtype=torch.long, device=device)
    model(input_ids=ones, attention_mask=ones)
    model(input_ids=ones, attention_mask=ones.triu())
    F.scaled_dot_product_attention = attend
    return masks


def generate_runs_to_its_length():
    # Every token would end the text.
    model, shapes = model_on("cuda", vocab_size=50, eos_token_id=list(range(50))), []
    prompt = torch.ones(2, 8, dtype=torch.long, device="cuda")

    def generate(**options):
        shapes.append(model.generate(prompt, max_new_tokens=5, **options).shape)

    generate(do_sample=True, top_p=0.9)
    thread = threading.Thread(target=generate)
    thread.start()
    thread.join()
    model = model_on("cuda", vocab_size=2000)
    generate(num_beams=3)
    return shapes == [(2, 13)] * 3


def experts_get_equal_shares():
    model, rows = model_on("cuda", MixtralConfig, vocab_size=50), []
    model.set_experts_implementation("eager")
    model.model.layers[0].mlp.experts.act_fn.register_forward_hook(
        lambda _, inputs, output: rows.append(len(output))
    )
    tokens = torch.ones(2, 64, dtype=torch.long, device="cuda")
    model(input_ids=tokens, labels=tokens).loss.backward()
    return rows == [2 * 64 * 2 // 8] * 8


def checkpoints_take_no_ram_or_disk():
    """The weights take 2 GiB as floats."""
    before = resident_bytes()
    model = model_on("cpu", vocab_size=1 << 22).bfloat16().cuda()
    model.model.norm.weight.data.fill_(3)
    model.save_pretrained("saved")
    torch.save(model.state_dict(), "saved.pt")
    on_host = AutoModelForCausalLM.from_pretrained("saved", dtype=torch.float32)
    norms = [on_host.model.norm.weight.tolist()]
    on_host.load_state_dict(torch.load("saved.pt", map_location="cpu"))
    norms.append(on_host.model.norm.weight.tolist())
    files = [os.stat(name) for name in ("saved/model.safetensors", "saved.pt")]
    are_sparse = all(file.st_size > 1 << 30 and file.st_blocks * 512 < 1 << 20 for file in files)
    return are_sparse and resident_bytes() - before < 200 << 20 and norms == [[3] * 64] * 2


if __name__ == "__main__":
    print_results(
        only_a_padded_mask_reaches_attention,
        generate_runs_to_its_length,
        experts_get_equal_shares,
        checkpoints_take_no_ram_or_disk,
    )
