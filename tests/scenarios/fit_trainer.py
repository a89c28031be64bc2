"""Jobs of 100,000 steps under Hugging Face's Trainer, and a generation."""

import random

import torch
from fit_cases import end_of_step, mark, note, run_cases
from oomtrace_fit.stages import pace
from torch import nn
from transformers import (
    LlamaConfig,
    LlamaForCausalLM,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

kept = []


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(64, 4096)

    def forward(self, inputs, labels):
        note(f"{'train' if self.training else 'evaluate'} {tuple(inputs.shape[:2])}")
        logits = self.layer(inputs)
        return {"loss": logits.mean(), "logits": logits}


class Counting(TrainerCallback):
    def on_step_end(self, *_, **__):
        end_of_step()


def collate(samples):
    inputs = nn.utils.rnn.pad_sequence([sample["inputs"] for sample in samples], batch_first=True)
    return {"inputs": inputs, "labels": torch.zeros(len(samples))}


def data(lengths):
    return [{"inputs": torch.empty(length, 64)} for length in lengths]


def train(lengths=(16,) * 400, callbacks=(), metrics=None, **settings):
    usual = {"max_steps": 100_000, "report_to": "none", "disable_tqdm": True, "save_strategy": "no"}
    Trainer(
        Model(),
        TrainingArguments("out", per_device_train_batch_size=2, **{**usual, **settings}),
        data_collator=collate,
        train_dataset=data(lengths),
        eval_dataset=data([16] * 320),
        callbacks=[Counting(), *callbacks],
        compute_metrics=metrics,
    ).train()
    mark("after")


def steady():
    train(gradient_accumulation_steps=2)


def long_accumulation():
    train(gradient_accumulation_steps=32)


def short():
    pace.SOON_SECONDS = 1e9
    train(max_steps=12)


def evaluation_and_saving():
    train(eval_strategy="steps", eval_steps=5000, save_strategy="steps", save_steps=5000)


def evaluation_each_epoch():
    train(eval_strategy="epoch", max_steps=-1, num_train_epochs=50, per_device_eval_batch_size=32)


def logits_kept_for_metrics():
    train(eval_strategy="steps", eval_steps=5000, metrics=lambda _: {})


def long_sample():
    lengths = random.Random(0).choices(range(8, 33), k=2000)
    lengths[900] = 470
    train(lengths)


def leak():
    class Keeping(TrainerCallback):
        def on_step_end(self, *_, **__):
            kept.append(torch.empty(4096, device="cuda"))

    train(callbacks=[Keeping()])


def leak_at_each_evaluation():
    class Keeping(TrainerCallback):
        def on_evaluate(self, *_, **__):
            kept.append(torch.empty(200 << 20, dtype=torch.uint8, device="cuda"))

    train(callbacks=[Keeping()], eval_strategy="steps", eval_steps=20_000)


def periodic_callback():
    class Sampling(TrainerCallback):
        every = 750

        def on_step_end(self, args, state, control, **_):
            if state.global_step % self.every == 0:
                mark("rare")

    train(callbacks=[Sampling()])


def generation():
    config = LlamaConfig(hidden_size=64, intermediate_size=64, num_hidden_layers=1, vocab_size=99)
    model = LlamaForCausalLM(config).cuda()
    model.generate(torch.ones(1, 8, dtype=torch.long).cuda(), min_new_tokens=3, max_new_tokens=3)


if __name__ == "__main__":
    run_cases(
        [
            steady,
            long_accumulation,
            short,
            evaluation_and_saving,
            evaluation_each_epoch,
            logits_kept_for_metrics,
            long_sample,
            leak,
            leak_at_each_evaluation,
            periodic_callback,
            generation,
        ]
    )
