"""Stores models and immutable dataset versions in a local directory or under an S3 prefix."""

from tailsmith.store.manifest import Manifest
from tailsmith.store.store import Store
from tailsmith.store.versions import Version

__all__ = ["Manifest", "Store", "Version"]
