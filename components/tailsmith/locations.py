"""Resolves a local path or an s3:// URL to an fsspec file system."""

import re

import fsspec

from tailsmith.errors import InputError

_BUCKET_PATTERN = r"[\w.*-]+(/|$)"


def open_location(location: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """Return the file system of `location`, a local path or an s3:// URL, and the path within it."""
    protocol, separator, remainder = location.partition("://")
    if not separator or protocol == "file":
        filesystem = fsspec.filesystem("file")
    elif protocol != "s3":
        raise InputError(f"{protocol}:// is not supported; use a local path or s3://bucket/prefix")
    elif re.match(_BUCKET_PATTERN, remainder):
        from tailsmith.s3 import RetryingS3FileSystem

        filesystem = RetryingS3FileSystem.from_environment()
    else:
        # The message does not quote `location`, because it may contain credentials.
        raise InputError(
            "write the URL as s3://bucket/prefix; credentials go in AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, and a custom endpoint in AWS_ENDPOINT_URL"
        )
    return filesystem, filesystem._strip_protocol(location)
