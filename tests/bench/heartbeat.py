"""Allocates through PyTorch at a million events a second, beside a thread that only keeps time.

python heartbeat.py EVENTS

Prints the longest round of allocations and the latest heartbeat in ms, and how many were over 20.
"""

import sys
import threading
import time

import torch

BEAT_S, LONG_S, ROUND_EVENTS = 0.01, 0.02, 1000
kept = [torch.empty(1024, device="cuda") for _ in range(2000)]
storage = kept[0].untyped_storage()
rounds, beats, is_over = [], [], threading.Event()


def beat():
    while not is_over.is_set():
        before = time.monotonic()
        time.sleep(BEAT_S)
        beats.append(time.monotonic() - before - BEAT_S)


heart = threading.Thread(target=beat)
heart.start()
start = time.monotonic()
for number in range(1, 1 + int(sys.argv[1]) // ROUND_EVENTS):
    before = time.monotonic()
    for _ in range(ROUND_EVENTS // 2):
        storage.resize_(0)
        storage.resize_(512)
    rounds.append(time.monotonic() - before)
    time.sleep(max(0, start + number * ROUND_EVENTS / 1e6 - time.monotonic()))
is_over.set()
heart.join()
for waits in (rounds, beats):
    print(f"{1000 * max(waits):.1f}", sum(wait > LONG_S for wait in waits), end=" ")
