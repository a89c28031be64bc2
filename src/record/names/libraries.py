"""Which libraries are in charge at the failure, and how they are set.

Their objects also hold tokens, paths and prompts, so only the fields named here are written.
"""

from __future__ import annotations

import re
import sys
from itertools import islice
from types import FrameType
from typing import Any

import facts
from heap import Heap
from objects import Reader, elements, entries, is_a, local_variables, named_entries, of_class
from storages import TENSOR, Storages, field, has_shape
from vllm_facts import WORKER as VLLM_WORKER
from vllm_facts import describe_vllm

PIPELINE = "diffusers.pipelines.pipeline_utils.DiffusionPipeline"
ACCELERATOR = "accelerate.accelerator.Accelerator"
FSDP_GROUP = "torch.distributed.fsdp._fully_shard._fsdp_param_group.FSDPParamGroup"
FSDP_WRAPPER = "torch.distributed.fsdp.fully_sharded_data_parallel.FullyShardedDataParallel"
MODULE = "torch.nn.modules.module.Module"
# How the name of one of a model's classes begins.
MODELS = {
    "transformers": "transformers.modeling_utils.PreTrainedModel",
    "diffusers": "diffusers.models.modeling_utils.ModelMixin",
    "timm": "timm.models.",
}
LIGHTNING = (
    "lightning.pytorch.trainer.trainer.Trainer",
    "pytorch_lightning.trainer.trainer.Trainer",
)

TRAINING_ARGUMENTS = """
    per_device_train_batch_size per_device_eval_batch_size gradient_accumulation_steps
    gradient_checkpointing activation_checkpointing activation_offloading use_liger_kernel optim
    bf16 fp16 bf16_full_eval fp16_full_eval eval_accumulation_steps prediction_loss_only
    batch_eval_metrics max_length max_seq_length max_completion_length num_generations packing
    precompute_ref_log_probs predict_with_generate generation_num_beams generation_max_length
"""
GENERATION_CONFIG = "num_beams num_return_sequences use_cache cache_implementation"
DEEPSPEED_CONFIG = "train_micro_batch_size_per_gpu gradient_accumulation_steps world_size"
COMFYUI_FLAGS = "lowvram novram highvram gpu_only cpu_vae disable_smart_memory fp8_e4m3fn_unet"
SPREADING_MAPS = ("auto", "balanced", "balanced_low_0", "sequential")

WORD = re.compile(r"[a-z0-9_-]{1,32}", re.ASCII | re.IGNORECASE)
PEFT_INSIDE = r"\.base_model\.model$"  # a PeftModel passes calls on to this
CONTAINERS = {id(kind) for kind in (dict, list, tuple)}
MOST_MODELS = 16
USERS_TIER = 0


def classes_of(thing: object) -> list[str]:
    """Its own first, each with its module."""
    names = (
        (of_class(base, "__module__"), of_class(base, "__name__"))
        for base in of_class(type(thing), "__mro__")
    )
    return [f"{module}.{name}" for module, name in names if type(module) is str]


def from_module(module: str, name: str) -> Any:
    loaded = sys.modules.get(module)
    is_module = is_a(loaded, type(sys))
    return dict.get(vars(type(sys))["__dict__"].__get__(loaded), name) if is_module else None


def wanted_classes() -> list[type]:
    """Those that are not modules, and need not be on the stack to be in charge."""
    names = (PIPELINE, ACCELERATOR, FSDP_GROUP, VLLM_WORKER)
    found = (from_module(*name.rsplit(".", 1)) for name in names)
    return [kind for kind in found if is_a(kind, type)]


def whole(value: object) -> int | None:
    return value if type(value) is int else None


def sizes_of(tensor: object) -> list[int]:
    return list(field(tensor, "shape")) if is_a(tensor, TENSOR) and has_shape(tensor) else []


def keeps_all_logits(frame: FrameType) -> bool:
    is_forward = frame.f_code.co_name == "forward"
    return is_forward and whole(local_variables(frame).get("logits_to_keep")) == 0


class Fields:
    """Reads settings out of the program's objects."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.classes: dict[int, list[str]] = {}  # by the class's id

    def classes_of(self, thing: object) -> list[str]:
        if id(type(thing)) not in self.classes:
            self.classes[id(type(thing))] = classes_of(thing)
        return self.classes[id(type(thing))]

    def get(self, thing: object, path: str) -> Any:
        for name in path.split("."):
            own = named_entries(thing) if type(thing) is dict else self.reader.attributes(thing)
            thing = own.get(name)
        return thing

    def setting(self, thing: object, path: str) -> object:
        """A number, a flag or one word, which an enum may stand for. It is safe to compare."""
        value = self.get(thing, path)
        if "enum.Enum" in self.classes_of(value):
            value = self.get(value, "_value_")
        if type(value) is str:
            return value if WORD.fullmatch(value) else None
        return value if any(type(value) is plain for plain in facts.PLAIN) else None

    def settings(self, thing: object, names: str) -> dict[str, object]:
        return {name: self.setting(thing, name) for name in names.split()}


class Libraries(Fields):
    """Each method with a library's name gives that library's fields, or None if it has no say."""

    def __init__(self, heap: Heap, frames: list[FrameType], storages: Storages) -> None:
        super().__init__(heap.reader)
        self.heap, self.frames, self.storages = heap, frames, storages
        methods = [frame for frame in frames if frame.f_code.co_varnames[:1] == ("self",)]
        self.running = [local_variables(frame).get("self") for frame in reversed(methods)]
        self.nodes: dict[str, list[int]] = {}  # by each of their classes, nearest first
        for index, (thing, _, tier) in storages.in_time(enumerate(heap.nodes)):
            if tier >= 0 and id(type(thing)) not in CONTAINERS and not is_a(thing, TENSOR):
                for name in self.classes_of(thing):
                    self.nodes.setdefault(name, []).append(index)

    def on_stack(self, *names: str) -> Any:
        """The innermost object of such a class that has a method running."""
        return next((x for x in self.running if set(names) & set(self.classes_of(x))), None)

    def anywhere(self, name: str) -> Any:
        running = self.on_stack(name)
        if running is not None or name not in self.nodes:
            return running
        return self.heap.nodes[self.nodes[name][0]][0]

    def variable(self, thing: object) -> str | None:
        """An expression for it that the user could type."""
        for index, (other, _, tier) in self.storages.in_time(enumerate(self.heap.nodes)):
            path = self.heap.path(index) if other is thing and tier == USERS_TIER else None
            if path and "…" not in path.name and not path.through_traceback:
                return path.name
        return None

    def generate(self) -> dict[str, object] | None:
        calls = [
            (frame.f_code.co_name, local_variables(frame))
            for frame in self.frames
            if frame.f_code.co_filename.endswith("/transformers/generation/utils.py")
        ]
        start = next((at for at, (name, _) in enumerate(calls) if name == "generate"), None)
        if start is None:
            return None
        variables = calls[start][1]
        config, given = variables.get("generation_config"), sizes_of(variables.get("inputs_tensor"))
        found = self.settings(config, GENERATION_CONFIG)
        found["prompts"] = given[0] if given else None
        if given[1:] and self.setting(variables, "model_input_name") in (
            "input_ids",
            "inputs_embeds",
        ):
            found["prompt_length"] = given[1]

        # Of the decoder's tokens, which for an encoder's prompt begin at one.
        first = whole(variables.get("input_ids_length"))
        most = whole(self.get(config, "max_length"))
        new_tokens = whole(self.get(config, "max_new_tokens"))
        found["max_new_tokens"] = new_tokens or (most - first if most and first else None)
        loop = calls[start + 1][1] if calls[start + 1 :] else {}
        now = whole(loop.get("cur_len")) or next(iter(sizes_of(loop.get("input_ids"))[1:]), None)
        found["generated"] = 0 if first is None or now is None else max(now - first, 0)
        found["present_length"] = now if first is not None else None
        return found

    def trainer(self) -> dict[str, object] | None:
        trainer = self.on_stack("transformers.trainer.Trainer")
        arguments = self.get(trainer, "args")
        configs = [c for c in self.classes_of(arguments) if c.startswith(("trl.", "transformers."))]
        if not configs:
            return None
        return {
            **self.settings(arguments, TRAINING_ARGUMENTS),
            "config": configs[0].rpartition(".")[2],
            "completed_steps": self.get(trainer, "state.global_step"),
            **{
                f"has_{name}": self.get(trainer, name) is not None
                for name in ("compute_metrics", "preprocess_logits_for_metrics", "ref_model")
            },
        }

    def lightning(self) -> dict[str, object] | None:
        trainer = self.on_stack(*LIGHTNING)
        if trainer is None:
            return None
        loop = self.get(trainer, "fit_loop.epoch_loop")
        automatic = "automatic_optimization.optim_progress.optimizer.step.total.completed"
        manual = "manual_optimization.optim_step_progress.total.completed"
        return {
            "precision": self.setting(trainer, "_accelerator_connector._precision_flag"),
            "gradient_accumulation_steps": whole(self.get(trainer, "accumulate_grad_batches")),
            "completed_steps": whole(self.get(loop, manual)) or whole(self.get(loop, automatic)),
            "stage": self.setting(trainer, "state.stage"),
        }

    def deepspeed(self) -> dict[str, object] | None:
        engine = self.anywhere("deepspeed.runtime.engine.DeepSpeedEngine")
        if engine is None:
            return None
        config = self.get(engine, "_config")
        stage = whole(self.get(config, "zero_optimization_stage"))
        return {
            **self.settings(config, DEEPSPEED_CONFIG),
            "zero_stage": stage,
            "shard_count": whole(self.get(config, "world_size")) if stage == 3 else None,
            "offload_optimizer": self.setting(config, "zero_config.offload_optimizer.device"),
            "offload_param": self.setting(config, "zero_config.offload_param.device"),
            "completed_steps": whole(self.get(engine, "global_steps")),
        }

    def accelerate(self) -> dict[str, object] | None:
        """A Trainer has an Accelerator too, which its user does not set."""
        accelerator = self.anywhere(ACCELERATOR)
        variable = self.variable(accelerator) if accelerator is not None else None
        if not variable or not re.fullmatch(r"(self\.)?\w+", variable):
            return None
        steps = self.get(accelerator, "gradient_state.plugin_kwargs.num_steps")
        return {
            "mixed_precision": self.setting(accelerator, "state._mixed_precision"),
            "gradient_accumulation_steps": whole(steps) or 1,
            "world_size": whole(self.get(accelerator, "state.num_processes")),
        }

    def fsdp(self) -> dict[str, object] | None:
        wrapper, group = self.anywhere(FSDP_WRAPPER), self.anywhere(FSDP_GROUP)
        if wrapper is not None:
            is_whole = self.setting(wrapper, "sharding_strategy._name_") == "NO_SHARD"
            return {
                "shard_count": 1 if is_whole else whole(self.get(wrapper, "world_size")),
                "is_wrapper": True,
                "cpu_offload": self.get(wrapper, "cpu_offload.offload_params") is True,
            }
        if group is None:
            return None
        shards = whole(self.get(group, "mesh_info.shard_mesh_size")) or 1
        policy = self.classes_of(self.get(group, "offload_policy"))[0]
        return {
            "shard_count": shards,
            "world_size": shards * (whole(self.get(group, "mesh_info.replicate_mesh_size")) or 1),
            "is_wrapper": False,
            "cpu_offload": policy.endswith(".CPUOffloadPolicy"),
        }

    def ddp(self) -> dict[str, object] | None:
        model = self.anywhere("torch.nn.parallel.distributed.DistributedDataParallel")
        if model is None:
            return None
        # A group's size() is a call into C++.
        groups = entries(from_module("torch.distributed.distributed_c10d", "_pg_group_ranks"))
        own = self.get(model, "process_group")
        return {
            "world_size": next((len(entries(ranks)) for key, ranks in groups if key is own), None),
            **self.settings(model, "gradient_as_bucket_view"),
        }

    def data_parallel(self) -> dict[str, object] | None:
        model = self.anywhere("torch.nn.parallel.data_parallel.DataParallel")
        return None if model is None else {"cards": len(elements(self.get(model, "device_ids")))}

    def diffusers(self) -> dict[str, object] | None:
        pipeline = self.anywhere(PIPELINE)
        if pipeline is None:
            return None
        offload = "model" if elements(self.get(pipeline, "_all_hooks")) else "sequential"
        return {
            "pipeline": self.variable(pipeline),
            "offload": None if self.get(pipeline, "_offload_device") is None else offload,
            "is_generating": self.on_stack(PIPELINE) is not None,
        }

    def vae(self) -> dict[str, object] | None:
        models = self.nodes.get(MODELS["diffusers"], [])
        candidates = self.running + [self.heap.nodes[node][0] for node in models[:MOST_MODELS]]
        vae = next((x for x in candidates if type(self.get(x, "use_tiling")) is bool), None)
        if vae is None or not any(name.startswith("diffusers.") for name in self.classes_of(vae)):
            return None
        return {"vae": self.variable(vae), **self.settings(vae, "use_tiling use_slicing")}

    def comfyui(self) -> dict[str, object] | None:
        flags = from_module("comfy.cli_args", "args")
        return None if flags is None else self.settings(flags, COMFYUI_FLAGS)

    def trains(self, model: object) -> bool:
        pending = [model]
        seen: set[int] = set()
        while pending:
            self.storages.check_time()
            own = self.heap.reader.attributes(pending.pop())
            weights = named_entries(own.get("_parameters")).values()
            if any(is_a(weight, TENSOR) and field(weight, "requires_grad") for weight in weights):
                return True
            children = {id(child): child for _, child in entries(own.get("_modules"))}
            pending += [child for key, child in children.items() if key not in seen]
            seen.update(children)
        return False

    def maker(self, model: object) -> str | None:
        names = self.classes_of(model)
        return next(
            (key for key, base in MODELS.items() for n in names if n.startswith(base)), None
        )

    def main_model(self) -> tuple[str, dict[str, object]] | None:
        """Of those that a library made: the outermost that is running, or else one that trains.
        It may be a part of a model of the user's own."""
        model = next((x for x in reversed(self.running) if self.maker(x)), None)
        if model is None and not any(frame.f_code.co_name == "_call_impl" for frame in self.frames):
            modules = (self.heap.nodes[node][0] for node in self.nodes.get(MODULE, []))
            made = islice(filter(self.maker, self.storages.in_time(modules)), MOST_MODELS)
            model = next(filter(self.trains, made), None)
        maker = self.maker(model) or self.loader()
        if not maker:
            return None
        variable = self.variable(model) if model is not None else None
        return f"{maker}_model", {
            "model": variable and re.sub(PEFT_INSIDE, "", variable),
            "takes_logits_to_keep": any(map(keeps_all_logits, self.frames)),
            "is_spread": any(map(self.spreads, self.frames)),
        }

    def spreads(self, frame: FrameType) -> bool:
        """Whether it loads a model under a device map that may use more than one card."""
        variables = local_variables(frame) if frame.f_code.co_name == "from_pretrained" else {}
        places = entries(variables.get("device_map"))
        return len(places) > 1 or self.setting(variables, "kwargs.device_map") in SPREADING_MAPS

    def loader(self) -> str | None:
        codes = (frame.f_code for frame in self.frames)
        files = [code.co_filename for code in codes if code.co_name == "from_pretrained"]
        return next((name for file in files for name in MODELS if f"/{name}/" in file), None)

    def peft(self) -> dict[str, object] | None:
        model = self.anywhere("peft.tuners.tuners_utils.BaseTuner")
        if model is None:
            return None
        config = next((config for _, config in entries(self.get(model, "peft_config"))), None)
        return {
            "peft_type": self.setting(config, "peft_type"),
            "rank": whole(self.get(config, "r")),
        }

    def transformers(self) -> dict[str, object] | None:
        # The package is a lazy module, which keeps its version out of its own attributes.
        version = self.get(from_module("transformers", "_objects"), "__version__")
        numbers = re.match(r"(\d+)\.(\d+)", version) if type(version) is str else None
        return {"major": int(numbers[1]), "minor": int(numbers[2])} if numbers else None


# Where two have a field of one name, the earlier has the say.
READERS = [
    Libraries.generate,
    Libraries.trainer,
    Libraries.lightning,
    Libraries.deepspeed,
    Libraries.accelerate,
    Libraries.fsdp,
    Libraries.ddp,
    Libraries.data_parallel,
    Libraries.diffusers,
    Libraries.vae,
    Libraries.comfyui,
    Libraries.peft,
    Libraries.transformers,
]


def describe_servers(frames: list[FrameType]) -> None:
    """This needs no search of the heap, and comes before one so that no time limit cuts it off."""
    describe_vllm(Fields(Reader()), frames, None)


def describe_libraries(heap: Heap, frames: list[FrameType], storages: Storages) -> None:
    libraries, mishaps = Libraries(heap, frames, storages), storages.mishaps
    with mishaps:  # its worker may be on no stack, as in a trainer's process
        describe_vllm(libraries, frames, libraries.anywhere(VLLM_WORKER))
    for read in READERS:
        storages.check_time()
        with mishaps:
            fields = read(libraries)
            if fields is not None:
                facts.emit("library", name=read.__name__, **fields)
    with mishaps:
        model = libraries.main_model()
        if model:
            facts.emit("library", name=model[0], **model[1])
