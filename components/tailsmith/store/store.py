"""File operations on a store: listing, checksummed reads, atomic writes and bundles."""

import contextlib
import hashlib
import json
import os
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem
from pydantic import BaseModel, ValidationError

from tailsmith.errors import CorruptBundleError, InputError, StoreError
from tailsmith.locations import open_location
from tailsmith.store.atomic_write import is_temporary_file, write_atomically
from tailsmith.store.paths import CHECKSUMS_FILE, PROBE_FILE, get_bundle_file_path

DEFAULT_STORE_URI = "tailsmith-store"


def compute_sha256(content: bytes) -> str:
    """Return the SHA-256 of `content` in hexadecimal."""
    return hashlib.sha256(content).hexdigest()


class BundleFile(NamedTuple):
    """The path of one file of a bundle, and its recorded SHA-256."""

    path: str
    checksum: str


class Store:
    """A local directory or an S3 prefix. Paths are relative to its root, which the first write creates.

    A bundle is a directory of files that belong together, such as a model's. It exists once its
    `checksums.json` does.

    Args:
        uri: A path or an s3:// URL. The default is `$TAILSMITH_STORE`, or else `./tailsmith-store`.

    Attributes:
        uri: The absolute path or the URL of the root.
        is_local: Whether the store is on the local file system.
    """

    def __init__(self, uri: str | Path | None = None) -> None:
        location = str(uri or os.environ.get("TAILSMITH_STORE") or DEFAULT_STORE_URI)
        try:
            self._filesystem, self._root = open_location(location)
        except InputError as error:
            raise InputError(error.problem, field="store") from None
        self.is_local = isinstance(self._filesystem, LocalFileSystem)
        self.uri: str = self._root if self.is_local else self._filesystem.unstrip_protocol(self._root)
        self._has_conditional_writes = False
        if self.is_local:
            for path in (Path(self._root), *Path(self._root).parents):
                if path.is_file():
                    raise InputError(f"{path} is a file; use a directory", field="store")

    def get_url(self, path: str) -> str:
        """Return the absolute path or the s3:// URL of `path`."""
        return f"{self.uri}/{path}"

    def _resolve_path(self, path: str) -> str:
        """Return `path` as the underlying file system names it."""
        if ".." in path.split("/"):
            raise StoreError(f"{path!r} is outside the store")
        return f"{self._root}/{path}".rstrip("/")

    def exists(self, path: str) -> bool:
        """Return whether `path` is an existing file or directory."""
        return bool(self._filesystem.exists(self._resolve_path(path)))

    def contains_file(self, directory: str, filesystem: AbstractFileSystem, file_path: str) -> bool:
        """Return whether `file_path`, an absolute path on `filesystem`, is under this store's `directory`."""
        if self.is_local != isinstance(filesystem, LocalFileSystem):
            return False
        if self.is_local:
            return Path(self._resolve_path(directory)).resolve() in Path(file_path).resolve().parents
        return file_path.startswith(f"{self._resolve_path(directory)}/")

    def _list_all_names(self, directory: str) -> list[str]:
        resolved_directory = self._resolve_path(directory)
        try:
            entries = self._filesystem.ls(resolved_directory, detail=False)
        except (FileNotFoundError, NotADirectoryError):
            return []
        names = (entry.removeprefix(resolved_directory).strip("/") for entry in entries)
        return sorted(name for name in names if name)

    def list_names(self, directory: str) -> list[str]:
        """Return the sorted names directly in `directory`, without hidden files. A missing one has none."""
        return [name for name in self._list_all_names(directory) if not name.startswith(".")]

    def list_directories(self, directory: str, depth: int) -> list[str]:
        """Return the paths that are exactly `depth` levels below `directory`."""
        directories = [directory]
        for _ in range(depth):
            directories = [f"{parent}/{name}" for parent in directories for name in self.list_names(parent)]
        return directories

    def list_files(self, directory: str) -> dict[str, datetime]:
        """Return the modification time, by path, of every file under `directory`, including hidden ones."""
        entries = self._filesystem.find(self._resolve_path(directory), detail=True)
        return {
            path.removeprefix(f"{self._root}/"): self._get_modification_time(metadata)
            for path, metadata in entries.items()
            if metadata.get("type") == "file"
        }

    def _get_modification_time(self, metadata: dict[str, Any]) -> datetime:
        return datetime.fromtimestamp(metadata["mtime"], UTC) if self.is_local else metadata["LastModified"]

    def read_clock(self, directory: str) -> datetime:
        """Return the current time by the clock that sets the modification times under `directory`."""
        if self.is_local:
            return datetime.now(UTC)
        server_time: datetime = self._filesystem.read_server_time(f"{self._resolve_path(directory)}/")
        return server_time

    def read(self, path: str, checksum: str | None = None) -> bytes:
        """Return the content of `path`. Raise StoreError if it is missing, or does not have `checksum`."""
        try:
            content: bytes = self._filesystem.cat_file(self._resolve_path(path))
        except FileNotFoundError:
            raise StoreError(f"{self.get_url(path)} is missing") from None
        if checksum is not None and compute_sha256(content) != checksum:
            raise StoreError(f"{self.get_url(path)} is damaged: its checksum does not match the recorded one")
        return content

    def read_if_present(self, path: str) -> bytes | None:
        """Return the content of `path`, or None if it is missing."""
        try:
            return self.read(path)
        except (StoreError, NotADirectoryError):
            return None

    def read_record[Record: BaseModel](self, path: str, record_class: type[Record]) -> Record | None:
        """Return the JSON file `path` parsed as `record_class`, or None if it is missing or invalid."""
        try:
            return record_class.model_validate_json(self.read_if_present(path) or b"")
        except ValidationError:
            return None

    def write(self, path: str, content: bytes) -> str:
        """Write `content` to `path` atomically, replacing any existing file, and return its SHA-256."""
        if self.is_local:
            write_atomically(Path(self._resolve_path(path)), content, overwrite=True)
        else:
            self._upload(path, content, mode="overwrite")
        return compute_sha256(content)

    def create_if_absent(self, path: str, content: bytes) -> bool:
        """Write `content` to `path` atomically, unless it exists. Of racing callers, one gets True."""
        try:
            if self.is_local:
                write_atomically(Path(self._resolve_path(path)), content, overwrite=False)
            else:
                self._upload(path, content, mode="create")
        except FileExistsError as error:
            if not self.is_local:
                # A retried request can conflict with its own first attempt.
                return self.read_if_present(path) == content
            if not error.filename2:  # mkdir failed, not the link: a parent of `path` is a file
                raise
            return False
        return True

    def _upload(self, path: str, content: bytes, mode: str) -> None:
        """Write `content` to `path` on S3 with fsspec's `mode`, once the server is known to be safe."""
        if not self._has_conditional_writes:
            self._filesystem.require_conditional_writes(self._resolve_path(PROBE_FILE))
            self._has_conditional_writes = True
        self._filesystem.pipe_file(self._resolve_path(path), content, mode=mode)

    def delete_file(self, path: str) -> None:
        """Delete the file `path`, if it exists."""
        with contextlib.suppress(FileNotFoundError):
            self._filesystem.rm_file(self._resolve_path(path))

    def remove_directory(self, directory: str, keep: Collection[str] = ()) -> None:
        """Delete `directory` recursively, except the files in `keep`, which are relative to it."""
        # File by file, because fsspec's `rm` would treat brackets in the store's path as a glob pattern.
        for path in self.list_files(directory):
            if path.removeprefix(f"{directory}/") not in keep:
                self.delete_file(path)
        self.remove_if_empty(directory)

    def remove_if_empty(self, directory: str) -> None:
        """Remove `directory` and its subdirectories where they hold no file. S3 has no empty directories."""
        if not self.is_local:
            return
        for path, _, _ in os.walk(self._resolve_path(directory), topdown=False):
            with contextlib.suppress(OSError):  # it is not empty, or is already gone
                Path(path).rmdir()

    def remove_temporary_files(self, directory: str) -> None:
        """Delete the temporary files of killed writers directly in `directory`. A live writer retries."""
        if not self.is_local:
            return
        for name in self._list_all_names(directory):
            if is_temporary_file(name):
                self.delete_file(f"{directory}/{name}".lstrip("/"))

    def has_bundle(self, directory: str) -> bool:
        """Return whether a bundle was completed in `directory`, without verifying its files."""
        return self.exists(f"{directory}/{CHECKSUMS_FILE}")

    def has_intact_bundle(self, directory: str) -> bool:
        """Return whether `directory` holds a bundle whose files all match their checksums."""
        try:
            for file in self.list_bundle_files(directory).values():
                self.read(file.path, file.checksum)
        except StoreError:
            return False
        return True

    def write_bundle(self, directory: str, files: dict[str, bytes]) -> None:
        """Write `files`, which maps names to contents, as a bundle in `directory`.

        Of racing writers, the first to finish wins. Stored names start with the content's checksum, so no
        writer overwrites another's files.
        """
        checksums = {name: compute_sha256(content) for name, content in files.items()}
        for name, content in files.items():
            self.write(get_bundle_file_path(directory, name, checksums[name]), content)
        self.create_if_absent(f"{directory}/{CHECKSUMS_FILE}", json.dumps(checksums, indent=1).encode())
        winning_files = self.list_bundle_files(directory).values()
        winning_names = [file.path.removeprefix(f"{directory}/") for file in winning_files]
        self.remove_directory(directory, keep=[CHECKSUMS_FILE, *winning_names])

    def list_bundle_files(self, directory: str) -> dict[str, BundleFile]:
        """Return the path and checksum, by name, of each file of the bundle in `directory`."""
        try:
            checksums = json.loads(self.read(f"{directory}/{CHECKSUMS_FILE}"))
            return {
                name: BundleFile(get_bundle_file_path(directory, name, checksum), checksum)
                for name, checksum in checksums.items()
            }
        except (StoreError, ValueError, AttributeError, TypeError) as error:
            raise self._make_corrupt_bundle_error(directory, error) from None

    def read_bundle(self, directory: str, *names: str) -> dict[str, bytes]:
        """Return the verified contents, by name, of the bundle in `directory`: only `names`, if given."""
        files = self.list_bundle_files(directory)
        try:
            return {
                name: self.read(file.path, file.checksum)
                for name, file in files.items()
                if not names or name in names
            }
        except StoreError as error:
            raise self._make_corrupt_bundle_error(directory, error) from None

    def remove_bundle(self, directory: str) -> None:
        """Delete the bundle in `directory`, its checksums first, so that no reader sees part of it."""
        self.delete_file(f"{directory}/{CHECKSUMS_FILE}")
        self.remove_directory(directory)

    def _make_corrupt_bundle_error(self, directory: str, cause: Exception) -> CorruptBundleError:
        fix = f"restore {self.get_url(directory)}, or delete that directory to have it rebuilt"
        return CorruptBundleError(f"{cause}; {fix}", directory)
