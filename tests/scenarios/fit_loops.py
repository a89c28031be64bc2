"""Plain loops that are far too long to run, most with something that only a late step does."""

import collections
import itertools
import random
import time
import weakref

import torch
import torch._dynamo  # every optimizer imports it, slowly
from fit_cases import end_of_step, mark, note, run_cases
from oomtrace_fit.stages import loops, pace
from oomtrace_fit.stages.progress import progress
from torch import nn
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

LONG = 100_000
CASES = []


def case(function):
    CASES.append(function)
    return function


class Job:
    def __init__(self):
        self.model = nn.Sequential(nn.Linear(64, 256, device="cuda"))
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1, momentum=0.9)
        self.steps = 0

    def backward(self, batch=None):
        batch = torch.empty(8, 64) if batch is None else batch
        output = self.model(batch.cuda())
        output.sum().backward()
        return output.detach()

    def update(self):
        end_of_step()
        self.optimizer.step()
        self.optimizer.zero_grad()

    def train(self, batch=None):
        output = self.backward(batch)
        self.update()
        return output

    def evaluate(self):
        self.model.eval()
        with torch.no_grad():
            self.model(torch.empty(8, 64, device="cuda"))
        self.model.train()
        mark("evaluation")

    def evaluate_at(self, step):
        if step and step % 500 == 0:
            self.evaluate()

    def train_and_count(self):
        self.train()
        self.steps += 1
        if self.steps % 5000 == 0:
            self.evaluate()


def rows(count):
    return TensorDataset(torch.empty(1, 64).expand(count, 64))


def captions(long_one):
    lengths = random.Random(0).choices(range(8, 33), k=4000)
    lengths[900] = long_one
    return [torch.empty(length, 64) for length in lengths]


def padded(samples):
    return nn.utils.rnn.pad_sequence(samples, batch_first=True)


@case
def steady():
    job = Job()
    for step in range(LONG):
        job.train()
        if step % 100 == 0:
            print("step", step)


@case
def endless():
    job = Job()
    while True:
        job.train()


@case
def one_line():
    job = Job()
    for _ in range(LONG): job.train()  # noqa: E701  # fmt: skip
    mark("after")


@case
def short():
    pace.SOON_SECONDS = 1e9
    job = Job()
    for _ in range(25):
        job.train()


@case
def second_model():
    job = Job()
    for step in range(LONG):  # noqa: B007
        job.train()
    with torch.no_grad():
        mark(f"after {step}")


@case
def more_in_the_caller():
    def train(job):
        for _ in range(LONG):
            job.train()

    train(Job())
    mark(f"after {sum(range(4))}")


@case
def more_after_an_endless_loop():
    def train(job):
        while job.train().dim():
            pass

    train(Job())
    mark("after")


@case
def periodic_evaluation():
    job, every = Job(), 5000
    for step in range(LONG):
        job.train()
        if (step + 1) % every == 0 and step > 20_000:
            job.evaluate()


@case
def evaluation_past_the_end():
    job = Job()
    for step in range(1, 4000):
        job.train()
        if step % 5000 == 0:
            job.evaluate()


@case
def evaluation_in_a_function():
    job = Job()
    for step in range(4321):
        job.train()
        job.evaluate_at(step)


@case
def evaluation_by_a_hidden_counter():
    job = Job()
    for _ in range(LONG):
        job.train_and_count()


@case
def evaluation_by_the_clock():
    job, start = Job(), time.time()
    while True:
        job.train()
        if time.time() - start > 3600:
            job.evaluate()


@case
def counted_while():
    job = Job()
    while job.steps < LONG:
        job.train()
        job.steps += 1
        if job.steps == 77_777:
            mark("rare")


@case
def work_before_the_break():
    job, done = Job(), 0
    for _ in range(1000):
        for (batch,) in DataLoader(rows(LONG), 8):
            job.train(batch)
            done += 1
            if done >= LONG:
                job.evaluate()
                return


@case
def curriculum():
    job = Job()
    for step in range(LONG):
        note(job.train(torch.empty(8 + step // 1000, 64)).shape[0])


@case
def accumulation_and_epochs():
    job, done = Job(), 0
    loader = DataLoader(rows(LONG), batch_size=8)
    for epoch in range(200):
        for index, (batch,) in enumerate(loader):
            job.backward(batch)
            if (index + 1) % 4 == 0:
                job.update()
                done += 1
                if done % 50_000 == 0:
                    mark("rare")
        if epoch == 150:
            mark("late epoch")
    mark("after")


@case
def larger_evaluation_after_an_epoch():
    job = Job()
    training, validation = DataLoader(rows(LONG), 8), DataLoader(rows(LONG), 512, num_workers=1)
    for _ in range(3):
        for (batch,) in training:
            job.train(batch)
        job.model.eval()
        with torch.no_grad():
            for (batch,) in validation:
                note(job.model(batch.cuda()).shape[0])
        job.model.train()


@case
def unrun_loader():
    job, validation = Job(), DataLoader(rows(100))
    for _ in range(LONG):
        job.train()
    print(len(validation))


@case
def long_caption():
    job = Job()
    for batch in DataLoader(captions(470), 4, shuffle=True, collate_fn=padded):
        note(job.train(batch).shape[1])


@case
def long_caption_in_a_list():
    job, data = Job(), [torch.empty(8, 64)] * 900 + [torch.empty(470, 64)]
    for batch in data:
        job.train(batch)


@case
def varied_stream():
    class Stream(IterableDataset):
        def __iter__(self):
            return itertools.cycle(captions(32))

    job = Job()
    for batch in DataLoader(Stream(), 2, collate_fn=padded):
        job.train(batch)


@case
def long_caption_in_a_stream():
    class Stream(IterableDataset):
        def __iter__(self):
            return iter([torch.empty(8, 64)] * 900 + [torch.empty(470, 64)])

    job = Job()
    for batch in DataLoader(Stream()):
        job.train(batch)


class ReadOnce(IterableDataset):
    def __init__(self, samples):
        self.samples = iter(samples)

    def __iter__(self):
        return self.samples


@case
def long_caption_in_a_generator():
    job, short = Job(), [torch.empty(8, 64)] * 10
    for batch in DataLoader(ReadOnce([*short, torch.empty(470, 64), *short])):
        note(job.train(batch).shape[1])


@case
def stream_with_a_short_last_batch():
    job = Job()
    for batch in DataLoader(ReadOnce([torch.empty(64)] * 1001), 4):
        job.train(batch)


@case
def epochs_from_one_endless_pass():
    class Batches:
        def __iter__(self):
            return itertools.cycle([index] for index in range(1000))

    class Epochs:
        batches = iter(DataLoader(captions(470), batch_sampler=Batches(), collate_fn=padded))

        def __len__(self):
            return 1000

        def __iter__(self):
            return (next(self.batches) for _ in range(len(self)))

    job, loader = Job(), Epochs()
    for _ in range(2):
        for batch in loader:
            note(job.train(batch).shape[1])


@case
def sweep():
    job = Job()
    for size in [8, 8, 8, 8, 8, 99, 8]:
        for _ in range(LONG):
            note(len(job.train(torch.empty(size, 64))))


@case
def size_by_epoch():
    job, sizes = Job(), [8, 8, 8, 8, 8, 99, 8]
    for epoch in range(len(sizes)):
        for _ in range(LONG):
            note(len(job.train(torch.empty(sizes[epoch], 64))))


@case
def period_from_a_function():
    job = Job()
    for step in range(1, LONG):
        job.train()
        if step % abs(5000) == 0:
            job.evaluate()


@case
def endless_with_a_sequel():
    job = Job()
    while job.train().dim():
        pass
    mark("after")


@case
def leak():
    job, kept = Job(), []
    for _ in range(LONG):
        kept.append(job.train())


@case
def leak_among_varied_shapes():
    job, kept = Job(), torch.empty(0, device="cuda")
    loader = DataLoader(captions(470), 4, collate_fn=padded)
    for _ in range(100):
        for batch in loader:
            output = job.train(batch)
            kept = torch.cat([kept, output[0, :4].flatten()])


@case
def tiny_leak():
    job, losses = Job(), []
    for _ in range(LONG):
        losses.append(job.train().sum())
    note(len(losses))


@case
def leak_at_each_evaluation():
    job, kept = Job(), []
    for step in range(1, LONG + 1):
        job.train()
        if step % 5000 == 0:
            kept.append(torch.empty(200 << 20, dtype=torch.uint8, device="cuda"))


@case
def inference_gathered_on_the_host():
    model, features = nn.Linear(64, 256, device="cuda"), []
    with torch.no_grad():
        for (batch,) in DataLoader(rows(20_003), 8):
            features.append(model(batch.cuda()).cpu())
            end_of_step()
    note(torch.cat(features).cuda().shape[0])


@case
def failure_after_a_cut():
    job, losses = Job(), collections.deque()
    for _ in range(LONG):
        losses.append(job.train().dim())
    note(losses[999])


@case
def late_peak_among_many_notes():
    progress._written = LONG  # as late in a long run
    pace.SOON_SECONDS = 1e9
    job = Job()
    for step in range(20):
        job.train(torch.empty(8000 if step == 12 else 8, 64))


@case
def training_once_a_buffer_is_full():
    class Agent(Job):
        def observe(self):
            with torch.no_grad():
                self.model(torch.empty(8, 64, device="cuda"))
            self.steps += 1
            if self.steps > 40:
                self.optimizer.zero_grad()
                self.backward()
                self.optimizer.step()
                mark("trained")

    agent = Agent()
    for _ in range(LONG):
        agent.observe()
        if agent.optimizer.state:
            end_of_step()


@case
def evaluation_before_training():
    job = Job()
    with torch.no_grad():
        for (batch,) in DataLoader(rows(LONG), 8):
            job.model(batch.cuda())
            end_of_step()


@case
def late_second_optimizer():
    job, critic = Job(), Job()

    def train():
        job.train()
        job.steps += 1
        if job.steps > 50_000:
            critic.train()

    for _ in range(LONG):
        train()


@case
def replaced_optimizer():
    job = Job()
    job.optimizer = torch.optim.SGD(job.model.parameters(), lr=0.01)
    for _ in range(LONG):
        job.train()


def train_with_a_chance(chance):
    job, generator = Job(), random.Random(1)
    for _ in range(LONG):
        job.train()
        if generator.random() < chance:
            mark("by chance")


@case
def work_by_chance():
    loops.CHANCE_SECONDS = 1e9
    train_with_a_chance(0.05)


@case
def work_by_a_slim_chance():
    loops.CHANCE_SECONDS = 0
    train_with_a_chance(1e-4)


@case
def many_scales():
    job, size = Job(), 8
    for step in range(1, LONG):
        job.train(torch.empty(size, 64))
        if step % 100 == 0:
            size = random.Random(step).choice([8, 16, 999])


@case
def draws_that_set_no_size():
    job, batch, size = Job(), torch.empty(8, 64), 4
    for _ in range(LONG):
        scale = random.Random(0).uniform(0.5, 2)
        batch[:size] = torch.rand(64) * scale
        job.train(batch)


@case
def lifetimes():
    job = Job()
    for step in range(LONG):
        output = job.train()
        reference = weakref.ref(output)
        if step % 1000 == 999:
            note("rare")
        del output
        assert reference() is None
    mark("after")


if __name__ == "__main__":
    run_cases(CASES)
