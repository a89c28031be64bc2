"""Answers uploads to the Hugging Face Hub as though they had worked.

clients.py would stop most of them too, but with an answer that the library rejects, and it cannot
see into the library's uploader, which is Rust.
"""

from __future__ import annotations

import sys
from typing import Any

from oomtrace_fit import imports
from oomtrace_fit.guards.patching import Function, by_name, note_blocked, replace

API = "huggingface_hub.hf_api"
NAME = "uploads to the Hugging Face Hub"
USER = "dry-run"
COMMIT = "0" * 40

COMMITS = ("create_commit", "upload_file", "upload_folder", "delete_file", "delete_folder")
OTHER_WRITES = (
    "upload_large_folder",
    "preupload_lfs_files",
    "delete_files",
    "create_branch",
    "delete_branch",
    "create_tag",
    "delete_tag",
    "delete_repo",
    "move_repo",
    "update_repo_settings",
    "update_repo_visibility",
    "super_squash_history",
    "batch_bucket_files",
)
# These also read the repository that they believe they have made.
PUSHES = (
    "huggingface_hub.repocard:RepoCard.push_to_hub",
    "transformers.utils.hub:PushToHubMixin.push_to_hub",
    "diffusers.utils.hub_utils:PushToHubMixin.push_to_hub",
    "datasets.arrow_dataset:Dataset.push_to_hub",
    "datasets.dataset_dict:DatasetDict.push_to_hub",
    "datasets.dataset_dict:IterableDatasetDict.push_to_hub",
    "datasets.iterable_dataset:IterableDataset.push_to_hub",
    "timm.models._hub:push_to_hf_hub",
)


def _address(given: dict[str, Any]) -> str:
    name = str(given.get("repo_id") or "model")
    kind = given.get("repo_type")
    section = f"{kind}s/" if kind and kind != "model" else ""
    owner = "" if "/" in name else f"{USER}/"
    return f"{sys.modules['huggingface_hub.constants'].ENDPOINT}/{section}{owner}{name}"


def _create_repo(real: Function, /, *arguments: Any, **keywords: Any) -> Any:
    note_blocked(NAME)
    return sys.modules[API].RepoUrl(_address(by_name(real, arguments, keywords)))


def _commit(real: Function, /, *arguments: Any, **keywords: Any) -> Any:
    from concurrent.futures import Future

    note_blocked(NAME)
    given = by_name(real, arguments, keywords)
    commit = sys.modules[API].CommitInfo(
        commit_url=f"{_address(given)}/commit/{COMMIT}",
        commit_message=given.get("commit_message") or "",
        commit_description="",
        oid=COMMIT,
    )
    if not given.get("run_as_future"):
        return commit
    future: Future[Any] = Future()
    future.set_result(commit)
    return future


def _skip(real: Function, /, *arguments: Any, **keywords: Any) -> None:
    note_blocked(NAME)


def _whoami(real: Function, /, *arguments: Any, **keywords: Any) -> Any:
    """Scripts log in and ask their name before they do anything, which would fail offline."""
    if not sys.modules["huggingface_hub.constants"].HF_HUB_OFFLINE:
        return real(*arguments, **keywords)
    token = {"displayName": USER, "role": "write"}
    auth = {"type": "access_token", "accessToken": token}
    return {"type": "user", "name": USER, "fullname": USER, "orgs": [], "auth": auth}


GUARDS: dict[str, Function] = {
    "create_repo": _create_repo,
    "whoami": _whoami,
    **dict.fromkeys(COMMITS, _commit),
    **dict.fromkeys(OTHER_WRITES, _skip),
}


def _rebind_functions(module: Any) -> None:
    """The module's functions are methods of one client, bound before they were replaced."""
    for name in GUARDS:
        if hasattr(module, name) and hasattr(module.api, name):
            setattr(module, name, getattr(module.api, name))


def install() -> None:
    for name, guard in GUARDS.items():
        replace(f"{API}:HfApi.{name}", guard)
    imports.after_import(API, _rebind_functions)
    for place in PUSHES:
        replace(place, _commit)
