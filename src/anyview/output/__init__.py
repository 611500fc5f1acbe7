"""The only package that writes into a user's folders: every result is a transaction, `with output(...)`.

In: staged files. Out: the whole new result or the whole earlier one, and a manifest of what is ours.
It imports nothing of the package but `errors`.
"""

from anyview.output.caches import replacing
from anyview.output.fingerprints import content_hash, digest, file_hash
from anyview.output.growing import growing_file
from anyview.output.listing import without_results
from anyview.output.place import undo_interrupted_commit
from anyview.output.records import read_record, write_record
from anyview.output.transaction import Output, output

__all__ = [
    "Output",
    "content_hash",
    "digest",
    "file_hash",
    "growing_file",
    "output",
    "read_record",
    "replacing",
    "undo_interrupted_commit",
    "without_results",
    "write_record",
]
