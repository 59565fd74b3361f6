"""An S3 file system that retries through an outage, and whose errors quote no credential or endpoint."""

import asyncio
import contextlib
import io
import itertools
import logging
import os
import time
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, Self

import aiohttp
from botocore.exceptions import ClientError, ConnectionError, NoCredentialsError
from fsspec.asyn import sync
from s3fs import S3FileSystem
from s3fs.core import S3_RETRYABLE_ERRORS

from tailsmith.errors import InputError, UnavailableError

_TIMEOUT_VARIABLE = "TAILSMITH_S3_TIMEOUT"
_DEFAULT_TIMEOUT_SECONDS = 120
# A write that timed out may still complete later, so a slow server gets longer than s3fs's 15 s.
_READ_TIMEOUT_SECONDS = 60
_INITIAL_BACKOFF_SECONDS = 0.2
_MAX_BACKOFF_SECONDS = 5
_TRANSIENT_HTTP_STATUSES = (429, 500, 502, 503, 504)
_TRANSIENT_ERROR_CODES = ("ConditionalRequestConflict", "RequestTimeout")
_BROKEN_DOWNLOAD_ERRORS = (aiohttp.ClientPayloadError, aiohttp.ClientConnectionError)
_TOKEN_ERROR_CODES = ("ExpiredToken", "InvalidToken", "TokenRefreshRequired")

_logger = logging.getLogger(__name__)


class _DownloadedBody:
    """A response body that is already in memory, with the methods that s3fs calls on a streamed one."""

    def __init__(self, content: bytes) -> None:
        self._buffer = io.BytesIO(content)

    async def read(self, size: int | None = None) -> bytes:
        return self._buffer.read(size)

    def close(self) -> None:
        self._buffer.close()


class RetryingS3FileSystem(S3FileSystem):  # type: ignore[misc]
    """Retries transient errors with exponential backoff, for up to `TAILSMITH_S3_TIMEOUT` seconds a call."""

    @classmethod
    def from_environment(cls) -> Self:
        """Return a file system that takes its credentials and endpoint from the standard AWS settings."""
        # botocore must not retry, because `_call_s3` does.
        config = {"retries": {"total_max_attempts": 1}, "read_timeout": _READ_TIMEOUT_SECONDS}
        # Without a listings cache, a reader sees a file as soon as another process has written it.
        return cls(use_listings_cache=False, config_kwargs=config)

    def read_server_time(self, path: str) -> datetime:
        """Return the time by the server's clock, from its response to a listing of `path`."""
        bucket, key, _ = self.split_path(path)
        response = sync(self.loop, self._call_s3, "list_objects_v2", Bucket=bucket, Prefix=key, MaxKeys=1)
        return parsedate_to_datetime(response["ResponseMetadata"]["HTTPHeaders"]["date"])

    def require_conditional_writes(self, probe_path: str) -> None:
        """Raise InputError unless the server refuses to create the empty file `probe_path` twice."""
        try:
            for _ in range(2):
                self.pipe_file(probe_path, b"", mode="create")
        except FileExistsError:
            return
        except OSError as error:
            if _get_error_code(error) != "NotImplemented":
                raise
        raise InputError(
            f"s3://{self.split_path(probe_path)[0]} does not honour If-None-Match on writes, so a version "
            "could be overwritten; upgrade the server, or use another store",
            field="store",
        )

    async def _send_request(self, method: str, *args: Any, **kwargs: Any) -> Any:
        """Send one request and download its body, which s3fs would read outside the retries."""
        response = await super()._call_s3(method, *args, **kwargs)
        if method == "get_object":
            with contextlib.closing(response["Body"]) as body:
                response["Body"] = _DownloadedBody(await body.read())
        return response

    async def _call_s3(self, method: str, *args: Any, **kwargs: Any) -> Any:
        """Send one request, with retries. s3fs routes every request through this method."""
        timeout_seconds = _read_timeout_seconds()
        start_time = time.monotonic()
        bucket_url = f"s3://{kwargs.get('Bucket', '')}"
        backoff_seconds = _INITIAL_BACKOFF_SECONDS
        for attempt in itertools.count():
            try:
                return await self._send_request(method, *args, **kwargs)
            except Exception as error:
                error_code = _get_error_code(error)
                if _is_refusal(error, method):
                    advice = _describe_refusal(error_code, method)
                    raise PermissionError(f"{bucket_url} refused {method}; {advice}") from None
                if error_code == "NoSuchBucket" and method == "put_object":
                    raise InputError(f"{bucket_url} does not exist; create the bucket first") from None
                if error_code == "PreconditionFailed":
                    raise FileExistsError(f"{bucket_url}/{kwargs.get('Key')}") from None
                if not _is_transient_error(error):
                    raise
                if time.monotonic() - start_time >= timeout_seconds:
                    raise UnavailableError(
                        f"{bucket_url} did not respond within {timeout_seconds:g} s "
                        f"({type(error).__name__}); check the network and AWS_ENDPOINT_URL, and run again"
                    ) from None
            if attempt == 0:
                _logger.warning("%s is not responding; retrying for up to %g s", bucket_url, timeout_seconds)
            await asyncio.sleep(backoff_seconds)
            backoff_seconds = min(2 * backoff_seconds, _MAX_BACKOFF_SECONDS)


def _read_timeout_seconds() -> float:
    value = os.environ.get(_TIMEOUT_VARIABLE) or _DEFAULT_TIMEOUT_SECONDS
    try:
        return float(value)
    except ValueError:
        problem = f"{value!r} is not a number of seconds, such as {_DEFAULT_TIMEOUT_SECONDS}"
        raise InputError(problem, field=_TIMEOUT_VARIABLE) from None


def _get_error_response(error: Exception) -> dict[str, Any]:
    """Return the server's response. s3fs raises an OSError, with botocore's error as its cause."""
    return error.__cause__.response if isinstance(error.__cause__, ClientError) else {}


def _get_error_code(error: Exception) -> str:
    return str(_get_error_response(error).get("Error", {}).get("Code"))


def _is_refusal(error: Exception, method: str) -> bool:
    """Return whether the request `method` failed with `error` because of its credentials or permissions."""
    error_code = _get_error_code(error)
    # A response to HEAD has no body, so an expired token is a bare 400. After a PermissionError s3fs lists
    # the path, and that response names the cause.
    is_bare_rejection = method == "head_object" and error_code == "400"
    is_denied = isinstance(error, (NoCredentialsError, PermissionError))
    return is_denied or is_bare_rejection or error_code in _TOKEN_ERROR_CODES


def _describe_refusal(error_code: str, method: str) -> str:
    """Return the cause and the fix for the request `method` that was refused with `error_code`."""
    if error_code == "RequestTimeTooSkewed":
        return "this machine's clock differs too much from the server's; synchronize it"
    if error_code in _TOKEN_ERROR_CODES:
        return "the session token has expired or is invalid; renew AWS_SESSION_TOKEN, or sign in again"
    if error_code == "AccessDenied" and method == "list_objects_v2":
        return "the credentials need the permission s3:ListBucket on the bucket"
    return "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, and their permissions"


def _is_transient_error(error: Exception) -> bool:
    http_status = _get_error_response(error).get("ResponseMetadata", {}).get("HTTPStatusCode")
    return (
        isinstance(error, (ConnectionError, *_BROKEN_DOWNLOAD_ERRORS, *S3_RETRYABLE_ERRORS))
        or http_status in _TRANSIENT_HTTP_STATUSES
        or _get_error_code(error) in _TRANSIENT_ERROR_CODES
    )
