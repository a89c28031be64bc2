import torch


def weight(rows, columns, device="cuda"):
    empty = torch.empty(rows, columns, dtype=torch.bfloat16, device=device)
    return torch.nn.Parameter(empty, requires_grad=False)


def load(sizes, offloaded_bytes):
    model, hidden = torch.nn.ParameterDict(), sizes.hidden_size
    model["embedding"] = weight(sizes.vocab_size, hidden)
    for layer in range(sizes.num_hidden_layers):
        device = "meta" if offloaded_bytes > 0 else "cuda"
        model[f"attention{layer}"] = weight(5 * hidden // 2, hidden, device)
        model[f"mlp{layer}"] = weight(3 * sizes.intermediate_size, hidden, device)
        offloaded_bytes -= model[f"attention{layer}"].nbytes + model[f"mlp{layer}"].nbytes
    model["head"] = weight(sizes.vocab_size, hidden)
    return model
