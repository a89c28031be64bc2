"""usage: long_runs.py CASE SEED SECONDS

Jobs that leak until they fail, and healthy ones that only look like them. Each takes about that
long, and says on stderr when the card is first nine tenths full.
"""

import collections
import contextlib
import functools
import itertools
import random
import sys
import tempfile
import threading
import time

import settling  # noqa: F401
import torch
from library_jobs import QUIET, llama, texts, tokens
from nets import MIB, LanguageModel, take
from torch import nn

ALLOCATIONS = 160_000  # of a whole job that calls work(), which compacts a trace of 1M many times


class Clock:
    temporaries = 0  # in each turn

    def __init__(self, seconds):
        self.seconds, self.start, self.has_told = seconds, None, False
        self.counts_cache = True

    def room(self):
        """In MiB, for tensors."""
        idle = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        return (torch.cuda.mem_get_info()[0] + idle) / MIB

    def reach(self, progress):
        """Waits until that part of the job's time is over."""
        self.start = self.start or time.monotonic()
        time.sleep(max(self.start + progress * self.seconds - time.monotonic(), 0))
        free, capacity = torch.cuda.mem_get_info()
        free = free if self.counts_cache else self.room() * MIB
        if free < capacity / 10 and not self.has_told:
            self.has_told = True
            print("nine tenths", file=sys.stderr, flush=True)

    def turns(self, count):
        Clock.temporaries = int(ALLOCATIONS / count)
        for turn in range(int(count)):
            self.reach(turn / count)
            yield turn

    def for_ever(self, expected):
        Clock.temporaries = int(ALLOCATIONS / expected)
        for turn in itertools.count():
            self.reach(turn / expected)
            yield turn


def work(mib=64):
    batch = take(mib)
    for _ in range(Clock.temporaries):
        take(mib / 2)
    return batch


def small_model():
    with torch.device("cuda"):
        model = LanguageModel(width=256, heads=4)
    return model, torch.optim.AdamW(model.parameters())


def batch_of(rows=4, length=128):
    return torch.ones(rows, length, dtype=torch.long, device="cuda")


def train_step(model, optimizer, **sizes):
    loss = model(batch_of(**sizes))
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss


def generate(model, prompts, turns, **settings):
    """A token for each turn. The simulated card computes nothing by which it could stop."""
    model._has_unfinished_sequences = lambda *_, **__: next(turns, None) is not None
    return model.generate(prompts, max_new_tokens=1000, **settings)


def trainer_for(clock, steps, data, each_step=lambda: None, **settings):
    from transformers import Trainer, TrainerCallback, TrainingArguments

    class Paced(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            each_step()
            clock.reach(state.global_step / steps)

    metrics = settings.pop("compute_metrics", None)
    collate = settings.pop("data_collator", None)
    settings = {"max_steps": steps, "per_device_train_batch_size": 8, **QUIET, **settings}
    return Trainer(
        llama(layers=2),
        TrainingArguments(tempfile.mkdtemp(dir="."), **settings),
        train_dataset=data,
        eval_dataset=data[:96],
        data_collator=collate,
        compute_metrics=metrics,
        callbacks=[Paced()],
    )


# Leaks


def steady(clock, draw):
    size, kept = draw.choice([2, 4, 8]), []
    for _ in clock.for_ever(clock.room() / size):
        work()
        kept.append(take(size))


def tiny(clock, draw):
    kept = []
    for _ in clock.for_ever(clock.room() * 4):
        work(draw.choice([32, 48, 64]))
        kept.append(take(1 / 4))


def rare(clock, draw):
    size, kept = draw.choice([96, 128, 160]), []
    for turn in clock.for_ever(clock.room() / size * 100):
        work()
        if turn % 100 == 0:
            kept.append(take(size))


def irregular(clock, draw):
    kept = []
    for _ in clock.for_ever(clock.room() / 32 * 30):
        work()
        if draw.random() < 1 / 30:
            kept.append(take(draw.choice([12, 20, 40])))


def among_temporaries(clock, draw):
    kept = []
    for _ in clock.for_ever(clock.room() / 16 * 15):
        work()
        result = take(16)
        if draw.random() < 1 / 15:
            kept.append(result)


def in_bursts(clock, draw):
    kept = []
    for turn in clock.for_ever(clock.room() / 100 * 80):
        work()
        if turn % 80 == 0:
            kept.extend(take(2) for _ in range(draw.randint(30, 70)))


def beside_a_large_model(clock, draw):
    _weights, kept = take(clock.room() * draw.uniform(0.5, 0.7)), []
    for _ in clock.for_ever(clock.room()):
        work()
        kept.append(take(1))


def late(clock, draw):
    kept, room = [], clock.room()
    for turn in clock.for_ever(room / 2):
        work()
        if turn > room / 4:
            kept.append(take(4))


def in_a_cache_taken_up_front(clock, draw):
    clock.counts_cache = False
    take(clock.room() * 0.97)
    irregular(clock, draw) if draw.random() < 0.5 else steady(clock, draw)


def beside_a_window(clock, draw):
    window, kept = collections.deque(maxlen=100), []
    for _ in clock.for_ever(clock.room() / 3):
        window.append(work(4))
        kept.append(take(2))


def after_a_caught_failure(clock, draw):
    with contextlib.suppress(torch.OutOfMemoryError):
        take(1 << 20)
    steady(clock, draw)


def with_a_pause(clock, draw):
    kept, expected = [], clock.room() / 4
    pause_at = int(expected * draw.uniform(0.2, 0.5))
    for turn in clock.for_ever(expected):
        work()
        kept.append(take(4))
        if turn == pause_at:
            clock.start += clock.seconds / 2


def from_new_threads(clock, draw):
    kept, failures = [], []

    def serve():
        try:
            work()
            kept.append(take(8))
        except torch.OutOfMemoryError as failure:
            failures.append(failure)

    for _ in clock.for_ever(clock.room() / 8):
        request = threading.Thread(target=serve)
        request.start()
        request.join()
        if failures:
            raise failures[0]


def losses_with_graphs(clock, draw):
    (model, optimizer), total = small_model(), 0
    for _ in clock.for_ever(clock.room() / 28):
        train_step(model, optimizer)
        total = total + model(batch_of())


def hook_that_keeps_outputs(clock, draw):
    (model, optimizer), seen = small_model(), []
    model.lm_head.register_forward_hook(lambda _, __, output: seen.append(output.detach()))
    for _ in clock.for_ever(clock.room() / 16):
        train_step(model, optimizer, rows=32)


def outputs_of_a_model(clock, draw):
    model, inputs, outputs = nn.Linear(1024, 1024).cuda(), torch.ones(1024, 1024).cuda(), []
    with torch.no_grad():
        for _ in clock.for_ever(clock.room() / 4):
            outputs.append(model(inputs))


def lengthened_buffer(clock, draw):
    clock.counts_cache = False
    results = take(4)
    for _ in clock.for_ever(clock.room() / 2 / 4):
        results = torch.cat([results, work(4)])


def trainer_with_a_callback(clock, draw):
    kept = []
    job = trainer_for(clock, 60, texts(4096, 64), lambda: kept.append(take(48)))
    job.args.max_steps = 1000
    job.train()


def caches_of_each_generation(clock, draw):
    model, sessions = llama(layers=2).eval(), []
    for _ in clock.for_ever(clock.room() / 32):
        prompts = tokens(16, 256).cuda()
        sessions.append(generate(model, prompts, iter(range(2)), return_dict_in_generate=True))


# Healthy jobs


def training(clock, draw):
    _weights, (model, optimizer) = take(clock.room() * 0.75), small_model()
    for _ in clock.turns(150):
        train_step(model, optimizer)


def training_that_keeps_numbers(clock, draw):
    _weights, (model, optimizer) = take(clock.room() * 0.85), small_model()
    return [train_step(model, optimizer).detach() for _ in clock.turns(150)]


def varied_lengths(clock, draw):
    model, optimizer = small_model()
    for _ in clock.turns(120):
        train_step(model, optimizer, rows=32, length=draw.randint(32, 900))


def rising_lengths(clock, draw):
    model, optimizer = small_model()
    for turn in clock.turns(100):
        train_step(model, optimizer, rows=32, length=32 + 8 * turn)


def cache_that_fills(clock, draw):
    count = int(clock.room() * draw.uniform(0.3, 0.6) / 8)
    entry = functools.lru_cache(count)(lambda key: take(8))
    for turn in clock.turns(2.5 * count):
        work()
        entry(turn)


def small_cache_beside_a_large_model(clock, draw):
    _weights = take(clock.room() * 0.74)
    entry = functools.lru_cache(128)(lambda key: take(4))
    for turn in clock.turns(300):
        work(16)
        entry(turn)


def cache_with_random_keys(clock, draw):
    count = int(clock.room() * draw.uniform(0.6, 0.85) / 8)
    entry = functools.cache(lambda key: take(8))
    for _ in clock.turns(6 * count):
        work()
        entry(draw.randrange(count))


def cache_that_stays_full(clock, draw):
    count, cache = int(clock.room() * draw.uniform(0.4, 0.6) / 8), {}
    for turn in clock.turns(3 * count):
        work()
        if turn % count not in cache:
            cache[turn % count] = take(8)
    return cache


def window_of_rare_results(clock, draw):
    window = collections.deque(maxlen=8)
    size = clock.room() // 16
    for turn in clock.turns(2000):
        work()
        if turn % 100 == 0:
            window.append(take(size))
    return window


def results_of_each_epoch(clock, draw):
    count, results = int(clock.room() * draw.uniform(0.4, 0.6) / 8), []
    for turn in clock.turns(3.9 * count):
        work()
        if turn % count == 0:
            results.clear()
        results.append(take(8))
    return results


def slow_loading(clock, draw):
    count = int(clock.room() * 0.88 / 16)
    model = nn.Sequential(*(nn.Linear(2048, 2048, device="meta") for _ in range(count)))
    for turn in clock.turns(count):
        model[turn].to_empty(device="cuda")
    model(torch.ones(1, 2048, device="cuda"))


def data_moved_to_the_card(clock, draw):
    rows = torch.empty(10 * MIB, dtype=torch.uint8)
    data = [rows.cuda() for _ in clock.turns(clock.room() * 0.85 / 10)]
    work()
    return data


def data_converted_on_the_card(clock, draw):
    rows = torch.empty(5 * MIB, dtype=torch.uint8)
    _data = [rows.cuda().float() / 255 for _ in clock.turns(clock.room() * 0.85 / 20)]
    model, optimizer = small_model()
    for _ in range(50):
        train_step(model, optimizer)
        time.sleep(clock.seconds / 100)


def weights_converted_by_hand(clock, draw):
    def load_weights():
        return [take(40).view(torch.float32).half() for _ in clock.turns(clock.room() * 0.8 / 20)]

    _weights = load_weights()
    work()


def slow_first_pass(clock, draw):
    class Layer(nn.Linear):
        def forward(self, x):
            next(turns)
            return super().forward(x).relu().sin()

    count = int(clock.room() * 0.8 / 32)
    turns = clock.turns(count)
    model = nn.Sequential(*(Layer(128, 128) for _ in range(count))).cuda()
    model(torch.ones(32768, 128, device="cuda")).sum().backward()


def decoding_by_hand(clock, draw):
    step = int(clock.room() * 0.7 / 16 / 100 * MIB)
    cache = [take(1) for _ in range(16)]
    for _ in clock.turns(100):
        for layer, keys in enumerate(cache):
            cache[layer] = torch.cat([keys, take(step / MIB)])


def server(clock, draw):
    _weights, requests = take(clock.room() * 0.6), {}
    for turn in clock.turns(1500):
        work(8)
        requests[turn] = take(draw.choice([1, 2, 4, 16]))
        requests = {key: kept for key, kept in requests.items() if draw.random() > 1 / 60}


def garbage_that_is_collected(clock, draw):
    _weights = take(clock.room() * 0.5)
    for _ in clock.turns(4000):
        cycle = [take(1)]
        cycle.append(cycle)


def trainer(clock, draw):
    _weights = take(clock.room() * 0.5)
    trainer_for(clock, 40, texts(512, 128)).train()


def trainer_with_varied_lengths(clock, draw):
    def collate(rows):
        ids = tokens(len(rows), draw.randint(16, 1024))
        return {"input_ids": ids, "labels": ids}

    trainer_for(clock, 40, texts(512, 8), data_collator=collate).train()


def trainer_that_evaluates(clock, draw):
    settings = {"eval_strategy": "steps", "eval_steps": 10, "compute_metrics": lambda _: {}}
    trainer_for(clock, 30, texts(512, 128), gradient_accumulation_steps=2, **settings).train()


def generate_with(clock, rounds, rows, length, **settings):
    model, turns = llama(layers=2).eval(), clock.turns(rounds * length)
    for _ in range(rounds):
        generate(model, tokens(rows, 8).cuda(), itertools.islice(turns, length), **settings)
    print(torch.cuda.max_memory_allocated() // MIB, "MiB at the peak")


def one_long_generation(clock, draw):
    _weights = take(clock.room() * 0.5)
    generate_with(clock, 1, 512, 200)


def many_generations(clock, draw):
    generate_with(clock, 4, 2048, 50)


def generation_with_scores(clock, draw):
    generate_with(clock, 1, 512, 150, output_scores=True, return_dict_in_generate=True)


if __name__ == "__main__":
    case, seed, seconds, *too_much = sys.argv[1:]
    result = globals()[case](Clock(float(seconds)), random.Random(int(seed)))
    if too_much:
        take(Clock(0).room() + 64)
