"""Answers uploads to S3 and Google Cloud Storage, whose clients check what the server says."""

from __future__ import annotations

import os
from typing import Any

from oomtrace_fit.guards.patching import Function, note_blocked, replace

S3_WRITES = ("Put", "Upload", "Create", "Complete", "Abort", "Copy", "Delete")
GCS_WRITES = ("_prep_and_do_upload", "upload_from_file", "upload_from_filename", "delete")


def _s3_answer(client: Any, operation: str) -> dict[str, Any] | None:
    if client.meta.service_model.service_name != "s3" or not operation.startswith(S3_WRITES):
        return None
    note_blocked("uploads to S3")
    part = {"ETag": '"0"'}
    status = {"HTTPStatusCode": 200, "HTTPHeaders": {}}
    return {**part, "UploadId": "0", "CopyPartResult": part, "ResponseMetadata": status}


def _guard_s3(real: Function, client: Any, operation_name: str, api_params: Any) -> Any:
    return _s3_answer(client, operation_name) or real(client, operation_name, api_params)


async def _guard_s3_async(real: Function, client: Any, operation_name: str, api_params: Any) -> Any:
    return _s3_answer(client, operation_name) or await real(client, operation_name, api_params)


def _skip_gcs(real: Function, /, *arguments: Any, **keywords: Any) -> None:
    note_blocked("uploads to Google Cloud Storage")


def _open_gcs(real: Function, blob: Any, mode: str = "r", *arguments: Any, **keywords: Any) -> Any:
    if "w" not in mode:
        return real(blob, mode, *arguments, **keywords)
    _skip_gcs(real)
    return open(os.devnull, mode)


def install() -> None:
    replace("google.cloud.storage.blob:Blob.open", _open_gcs)
    replace("botocore.client:BaseClient._make_api_call", _guard_s3)
    replace("aiobotocore.client:AioBaseClient._make_api_call", _guard_s3_async)
    for method in GCS_WRITES:
        replace(f"google.cloud.storage.blob:Blob.{method}", _skip_gcs)
