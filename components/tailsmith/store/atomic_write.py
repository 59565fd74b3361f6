"""Atomic, durable writes to a local file system, through a temporary file."""

import errno
import os
import re
import uuid
from pathlib import Path

from tailsmith.errors import StoreError

_MAX_ATTEMPTS = 5
_DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# From link(2) on FAT and exFAT, on SMB shares, and on FUSE mounts of object stores.
_NO_HARD_LINK_ERRORS = (errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EINVAL)


def write_atomically(target: Path, content: bytes, *, overwrite: bool) -> None:
    """Write `content` to `target` so that readers see all of it or none, creating parent directories.

    Raises:
        FileExistsError: `target` exists and `overwrite` is false.
        StoreError: The disk is full, or its file system has no hard links.
    """
    for attempt in range(1, _MAX_ATTEMPTS + 1):
        try:
            _write_via_temporary_file(target, content, overwrite)
            return
        except FileNotFoundError:
            # A concurrent clean-up removed the temporary file, or the directory while it was empty.
            if attempt == _MAX_ATTEMPTS:
                raise
        except OSError as error:
            if error.errno not in _DISK_FULL_ERRORS:
                raise
            raise StoreError(
                f"cannot write {target}: {error.strerror}; free some space, as 'tailsmith prune' does, "
                "and run again"
            ) from None


def is_temporary_file(file_name: str) -> bool:
    """Return whether `file_name` has the form that `write_atomically` gives its temporary files."""
    return re.fullmatch(r"\.[0-9a-f]{32}\.tmp", file_name) is not None


def _write_via_temporary_file(target: Path, content: bytes, overwrite: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if overwrite:
            temporary_path.replace(target)
        else:
            _create_hard_link(temporary_path, target)
    finally:
        temporary_path.unlink(missing_ok=True)
    if os.name == "posix":  # the new directory entry must reach the disk too
        directory_descriptor = os.open(target.parent, os.O_RDONLY)
        os.fsync(directory_descriptor)
        os.close(directory_descriptor)


def _create_hard_link(source: Path, target: Path) -> None:
    """Link `target` to `source`. Unlike a rename, this fails if `target` exists."""
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno not in _NO_HARD_LINK_ERRORS:
            raise
        raise StoreError(
            f"cannot create {target}: its file system does not support hard links ({error.strerror}); "
            "put the store on another file system, or on S3"
        ) from None
