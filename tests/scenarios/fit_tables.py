"""Loops that read a table themselves, with no DataLoader."""

import pandas
import torch
from datasets import Dataset
from fit_cases import end_of_step, run_cases

EVEN = {"text": ["word " * 10] * 5000, "label": [0, 1] * 2500}
UNEVEN = {**EVEN, "text": ["word " * (900 if row == 4000 else 10) for row in range(5000)]}


def embed(model, text):
    with torch.no_grad():
        model(torch.empty(len(text), 64, device="cuda"))
    end_of_step()


def read_data_set(columns):
    model, rows = torch.nn.Linear(64, 256, device="cuda"), Dataset.from_dict(columns)
    for row in rows:
        embed(model, row["text"])


def even_data_set():
    read_data_set(EVEN)


def uneven_data_set():
    read_data_set(UNEVEN)


def uneven_frame():
    model, rows = torch.nn.Linear(64, 256, device="cuda"), pandas.DataFrame(UNEVEN)
    for _, row in rows.iterrows():
        embed(model, row["text"])


if __name__ == "__main__":
    run_cases([even_data_set, uneven_data_set, uneven_frame])
