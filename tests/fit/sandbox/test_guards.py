"""A dry run reports to no tracker and uploads nothing, and only what it downloads is kept."""

import hashlib
import http.server
import json
import sys
import threading
from pathlib import Path

import pytest
from confinement import in_containers, machine, state_of

__all__ = ["machine"]

COMMIT = "c0ffee" * 6 + "abcd"
FILES = {"config.json": b"{}", "weights.bin": b"real weights", "spoiled.bin": b"real too"}


class Handler(http.server.BaseHTTPRequestHandler):
    """A hub with one model, and a tracker that takes anything."""

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_GET(self):
        body = FILES.get(self.path.rpartition("/")[2])
        if body is None:
            self.answer(404, X_Error_Code="EntryNotFound", X_Repo_Commit=COMMIT)
        else:
            self.answer(200, body, ETag=f'"etag-{len(body)}"', X_Repo_Commit=COMMIT)

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "/paths-info/" in self.path:
            entry = {"type": "file", "path": "config.json", "size": 2, "oid": COMMIT}
            self.answer(200, json.dumps([entry]).encode())
        else:
            self.server.writes.append(f"{self.command} {self.path}")
            self.answer(200, b"{}")

    do_HEAD = do_GET
    do_PUT = do_PATCH = do_DELETE = do_POST

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.writes = []
        address = f"http://127.0.0.1:{server.server_port}"
        server.settings = {"SERVER": address, "HF_ENDPOINT": address}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


SHOW_BLOCKED = """
notes = map(json.loads, open(os.environ["OOMTRACE_FIT_NOTES"]))
print("blocked", sorted({note["text"] for note in notes if note["kind"] == "blocked"}))
"""

# A tracker whose client is not Python, as that of Weights & Biases is not.
WANDB = """
import os, socket
def init(project=None, mode=None):
    if (mode or os.environ.get("WANDB_MODE")) != "disabled":
        host, port = os.environ["SERVER"][len("http://"):].split(":")
        with socket.create_connection((host, int(port))) as client:
            client.sendall(b"POST /graphql HTTP/1.0\\r\\n\\r\\n")
            client.recv(1)
"""

UPLOADER = """
import asyncio, http.client, http.server, json, os, threading, urllib.request
import httpx2, huggingface_hub as hub, wandb

server = os.environ["SERVER"]
wandb.init("project", "online")
wandb.init(mode="online")
assert urllib.request.urlopen(server + "/log", b"loss=1").status == 200
connection = http.client.HTTPConnection(server[len("http://"):])
for method in ("PUT", "DELETE"):
    connection.request(method, "/runs/1", b"x")
    assert connection.getresponse().read() == b"{}"
assert httpx2.patch(server + "/runs/1").json() == {}
assert asyncio.run(httpx2.AsyncClient().post(server + "/log")).status_code == 200

open("model.bin", "w").write("noise")
name = hub.create_repo("team/model").repo_id
assert hub.upload_file(path_or_fileobj="model.bin", path_in_repo="m", repo_id=name).oid
assert hub.HfApi().upload_folder(folder_path=".", repo_id=name, run_as_future=True).result().oid
hub.ModelCard("# Model").push_to_hub(name)
hub.delete_repo(name)

class Own(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(201)
        self.end_headers()
own = http.server.HTTPServer(("127.0.0.1", 0), Own)
threading.Thread(target=own.serve_forever, daemon=True).start()
assert httpx2.post(f"http://localhost:{own.server_port}/generate").status_code == 201
"""


@in_containers("root")
@pytest.mark.parametrize("flags", [(), ("--allow-network",)], ids=["offline", "online"])
def test_a_tracker_and_a_hub_receive_no_write(machine, server, flags):
    (machine.top / "wandb.py").write_text(WANDB)
    output = machine.run(UPLOADER + SHOW_BLOCKED, *flags, **server.settings)
    assert server.writes == []
    blocked = ["Weights & Biases", "uploads to 127.0.0.1", "uploads to the Hugging Face Hub"]
    assert f"blocked {blocked}" in output


DOWNLOADER = """
import hashlib, os, urllib.request
from pathlib import Path
import huggingface_hub as hub

assert hub.get_paths_info("team/model", ["config.json"])[0].size == 2
for name in ("config.json", "weights.bin", "spoiled.bin"):
    file = Path(hub.hf_hub_download("team/model", name))
try:
    hub.hf_hub_download("team/model", "absent.json")
except hub.errors.EntryNotFoundError:
    pass
file.write_bytes(b"meaningl")
(file.parent / "saved.bin").write_text("meaningless")
blobs = file.parents[2] / "blobs"
(blobs / "partial.incomplete").write_text("real")
(blobs / hashlib.sha256(b"other").hexdigest()).write_text("meaningless")
(blobs / hashlib.sha256(b"by another tool").hexdigest()).write_text("by another tool")
(blobs.parents[2] / "map-cache.arrow").write_text("meaningless")
(blobs.parents[1] / "models--team--old/refs/main").write_text("0" * 40)
urllib.request.urlretrieve(os.environ["SERVER"] + "/weights.bin", "data.zip")
print("downloaded")
"""

OFFLINE_READER = """
import huggingface_hub as hub
print(open(hub.hf_hub_download("team/model", "weights.bin")).read())
hub.hf_hub_download("team/uncached", "weights.bin")
"""


@in_containers("root", "landlock-root")
def test_downloads_are_kept_and_nothing_else(machine, server):
    cache = machine.home / "models"
    old = cache / "hub/models--team--old"
    (old / "refs").mkdir(parents=True)
    (old / "refs/main").write_text(COMMIT)
    before = state_of(old)
    output = machine.run(DOWNLOADER, "--allow-network", HF_HOME=cache, **server.settings)
    assert "Kept 3 downloaded files" in output
    assert "Did not keep 2 downloaded files" in output
    assert state_of(old) == before
    model = cache / "hub/models--team--model"
    kept = {path for path in machine.home.rglob("*") if path.is_symlink() or path.is_file()}
    assert kept - before.keys() == {
        model / name
        for name in [
            "blobs/etag-2",
            "blobs/etag-12",
            "blobs/" + hashlib.sha256(b"by another tool").hexdigest(),
            "refs/main",
            f"snapshots/{COMMIT}/config.json",
            f"snapshots/{COMMIT}/weights.bin",
            f".no_exist/{COMMIT}/absent.json",
        ]
    }
    output = machine.run(OFFLINE_READER, HF_HOME=cache, **server.settings)
    assert "real weights" in output
    assert "Add --allow-network to let it download." in output


@in_containers("root")
def test_a_download_by_pytorch_is_kept_and_what_it_saves_beside_it_is_not(machine, server):
    script = """
import os, torch
folder = torch.hub.get_dir() + "/checkpoints"
os.makedirs(folder)
torch.hub.download_url_to_file(os.environ["SERVER"] + "/weights.bin", folder + "/resnet.pth")
torch.save({}, folder + "/tuned.pth")
"""
    machine.run(script, "--allow-network", XDG_CACHE_HOME=machine.home / "c", **server.settings)
    kept = {path.name: path.read_bytes() for path in machine.home.glob("c/torch/hub/*/*")}
    assert kept == {"resnet.pth": FILES["weights.bin"]}


TRAINER = """
import json, os, datasets, huggingface_hub, requests, aiohttp, asyncio, transformers as t

async def post():
    async with aiohttp.ClientSession() as session, session.post(os.environ["SERVER"]) as answer:
        return await answer.json()
assert asyncio.run(post()) == requests.post(os.environ["SERVER"], json={"loss": 1}).json() == {}

rows = datasets.Dataset.from_list([{"input_ids": [1, 2], "labels": [1, 2]}] * 4)
rows.push_to_hub("team/rows")
model = t.GPT2LMHeadModel(t.GPT2Config(n_layer=1, n_head=1, n_embd=8, vocab_size=8))
model.push_to_hub("model")
model.save_pretrained("saved", push_to_hub=True)
settings = t.TrainingArguments("out", push_to_hub=True, max_steps=2, save_steps=1, use_cpu=True)
trainer = t.Trainer(model, settings, train_dataset=rows)
trainer.train()
trainer.push_to_hub()
"""


@pytest.mark.long
@in_containers("root")
@pytest.mark.parametrize("flags", [(), ("--allow-network",)], ids=["offline", "online"])
def test_a_trainer_that_pushes_goes_on_as_though_it_had(machine, server, flags):
    machine.python = Path(sys.prefix).parent / "jobs/bin/python"
    before = state_of(machine.home)
    output = machine.run(TRAINER + SHOW_BLOCKED, *flags, **server.settings)
    assert "blocked ['uploads to 127.0.0.1', 'uploads to the Hugging Face Hub']" in output, output
    assert (server.writes, state_of(machine.home)) == ([], before)
