"""Names the stages of plain PyTorch, from its outermost module calls and its optimizers' steps."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from oomtrace_fit import imports
from oomtrace_fit.stages import feeds, hooks, loops, meter, optimizers
from oomtrace_fit.stages.progress import progress

_DIFFUSION_STAGES = ("denoising", "VAE decode", "VAE encode")

_trained: set[int] = set()
"""The weights that some optimizer has."""
_stepped: set[int] = set()
"""The optimizers that have had their turn in the latest training step."""


def _diffusion_stage(module: Any) -> str | None:
    kind = type(module)
    if not kind.__module__.startswith("diffusers."):
        return None
    if ".autoencoders." not in kind.__module__:
        return "denoising"
    return "VAE decode" if "Decoder" in kind.__name__ else "VAE encode"


def _stage_of(module: Any) -> str:
    if torch.is_grad_enabled():
        step = progress.counts["training step"] + 1
        return f"training step {step}" if _trained else "a forward pass with gradients"
    if not module.training and any(id(weight) in _trained for weight in module.parameters()):
        return "evaluation"
    if progress.stage in _DIFFUSION_STAGES and isinstance(module, torch.nn.Conv2d):
        return progress.stage  # a VAE calls one by itself, beside its encoder and its decoder
    usual = "a forward pass without gradients" if _trained else "inference"
    return _diffusion_stage(module) or usual


@hooks.contained
def _on_module_call(module: Any, arguments: list[Any]) -> None:
    meter.count_inputs(arguments)
    if progress.announcers:
        progress.announcers[-1]()
    else:
        stage = _stage_of(module)
        if stage == "evaluation":
            progress.counts[stage] += progress.stage != stage
        elif stage in ("inference", *_DIFFUSION_STAGES):
            progress.remarks[stage] = stage
        progress.enter(stage)
    loops.work["calls with gradients"] += bool(_trained) and torch.is_grad_enabled()
    loops.find_loops()


def _watch_calls(kind: Any) -> Any:
    """The hook steps aside during a call, so that inner modules neither pay for it nor see it.

    Returns a function that removes it for good.
    """
    call = kind.__call__
    is_wanted = True

    @functools.wraps(call)
    def calling(module: Any, *arguments: Any, **keywords: Any) -> Any:
        if torch.compiler.is_compiling() or kind.__call__ is not calling or not _is_work(module):
            return call(module, *arguments, **keywords)
        _on_module_call(module, [*arguments, *keywords.values()])
        if not module._modules:
            return call(module, *arguments, **keywords)
        kind.__call__ = call
        try:
            return call(module, *arguments, **keywords)
        finally:
            if is_wanted and kind.__call__ is call:
                kind.__call__ = calling

    def remove() -> None:
        nonlocal is_wanted
        is_wanted = False
        if kind.__call__ is calling:
            kind.__call__ = call

    kind.__call__ = calling
    return remove


def _is_work(module: Any) -> bool:
    """Not a loss or a data set's transform, nor a part that the backward pass computes again."""
    if not torch.cuda.is_initialized() or torch._C._current_graph_task_id() != -1:
        return False
    return next(module.parameters(), None) is not None


def _on_group_added(optimizer: Any, *_: Any) -> None:
    _trained.update(map(id, optimizers.weights_of(optimizer)))


@hooks.contained
def _before_step(optimizer: Any) -> None:
    optimizers.on_step(optimizer)
    if id(optimizer) in _stepped:
        _stepped.clear()
    if not progress.announcers:
        progress.counts["training step"] += not _stepped
        progress.enter(f"optimizer step {progress.counts['training step']}")
    _stepped.add(id(optimizer))
    loops.work["optimizer steps"] += 1
    loops.find_loops()


@hooks.contained
def _after_step(optimizer: Any) -> None:
    if not progress.announcers:
        progress.enter(f"after training step {progress.counts['training step']}")


def _optimizer_hook(listener: Any) -> Any:
    def hook(optimizer: Any, *_: Any) -> None:
        if not torch.compiler.is_compiling() and torch._C._current_graph_task_id() == -1:
            listener(optimizer)

    return hook


def watch(_: Any) -> None:
    feeds.watch(torch.utils.data.dataloader)
    hooks.follow(torch.optim.Optimizer, "add_param_group", _on_group_added)
    hooks.follow(torch.optim.Optimizer, "__init__", optimizers.on_made)
    register_optimizer_step_pre_hook(_optimizer_hook(_before_step))
    register_optimizer_step_post_hook(_optimizer_hook(_after_step))
    remove_hook = _watch_calls(torch.nn.Module)

    def make_way_for_the_compiler(dynamo: Any) -> None:
        """Once anything is compiled, only the calls of compiled modules are watched."""
        has_started = False

        def on_start(*_: Any) -> None:
            nonlocal has_started
            if not has_started:
                has_started = True
                remove_hook()
                _watch_calls(dynamo.OptimizedModule)

        dynamo.callback.on_compile_start(on_start)

    imports.after_import("torch._dynamo", make_way_for_the_compiler)
    progress.enter("loading")
