"""The contract while it is being inferred."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class ContractDraft:
    """The fields of a contract, which each inference step adds to, and the comments to write beside them.

    Attributes:
        fields: The contract's content by top-level key.
        key_comments: Comments that replace the default comment of a top-level key.
        column_comments: Comments by section ("signals" or "conditions") and column name.
        unused_columns: The reason that each unused column is not in the contract, by name.
    """

    fields: dict[str, Any]
    key_comments: dict[str, str] = field(default_factory=dict)
    column_comments: dict[tuple[str, str], str] = field(default_factory=dict)
    unused_columns: dict[str, str] = field(default_factory=dict)
