"""The folder of results. Each task's rows appear at once, under a name that follows from its inputs, so a
task that Ray runs again replaces its own rows and can never double them.

    part-NAME.parquet      the rows, or .jsonl
    _inferry/run.json      the format's version, and the model's digest
    _inferry/NAME.json     which inputs a part holds, and which of them failed; it counts once the part exists
"""

import hashlib
import json
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from inferry._errors import Error, UsageError
from inferry.ray import _storage

VERSION = 1
ROWS_A_GROUP = 4096

SCORED = [("label", pa.string()), ("class", pa.int32()), ("score", pa.float64())]
DETECTION = pa.struct(
    [
        *SCORED,
        ("box", pa.list_(pa.float64())),
        ("track", pa.int64()),
        ("keypoints", pa.list_(pa.list_(pa.float64()))),
        ("mask", pa.struct([("size", pa.list_(pa.int32())), ("counts", pa.string())])),
        ("extra", pa.string()),
    ]
)
SCHEMA = pa.schema(
    [
        ("source", pa.string()),
        ("frame", pa.int64()),
        ("time", pa.float64()),
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("runtime", pa.string()),
        ("detections", pa.list_(DETECTION)),
        ("classes", pa.list_(pa.struct(SCORED))),
        ("extra", pa.string()),
        ("error", pa.string()),
    ]
)
ROW_KEYS = frozenset(SCHEMA.names)
DETECTION_KEYS = frozenset(field.name for field in DETECTION)


def _fitted(values: dict[str, Any], columns: frozenset[str]) -> dict[str, Any]:
    """Whatever has no column of its own is kept as JSON."""
    extra = {key: value for key, value in values.items() if key not in columns}
    return values | {"extra": json.dumps(extra) if extra else None}


def _row(line: str) -> dict[str, Any]:
    row = _fitted(json.loads(line), ROW_KEYS)
    if "detections" in row:
        row["detections"] = [_fitted(found, DETECTION_KEYS) for found in row["detections"]]
    return row


@dataclass(frozen=True)
class Output:
    location: str
    format: str

    def begin(self, digest: str, to_retry: set[str]) -> set[str]:
        """Returns the inputs that are finished. A part with an error is removed if all of it is `to_retry`."""
        if self.format not in ("parquet", "jsonl"):
            raise UsageError(f"format: expected parquet or jsonl, not {self.format!r}")
        with self._storing() as (system, root):
            self._claim(digest)
            self.tidy()
            suffix = f".{self.format}"
            parts = [
                e.base_name[len("part-") : -len(suffix)]
                for e in self._entries("")
                if e.base_name.startswith("part-") and e.base_name.endswith(suffix)
            ]
            finished: set[str] = set()
            with ThreadPoolExecutor(16) as pool:
                for name, index in zip(parts, pool.map(self._read, parts), strict=True):
                    if index is None:
                        raise Error(
                            f"{self.location}: part-{name}{suffix} has no record in _inferry; remove the part"
                        )
                    if index["failed"] and to_retry.issuperset(index["inputs"]):
                        system.delete_file(f"{root}/part-{name}{suffix}")
                    else:
                        finished.update(index["inputs"])
            return finished

    def digest(self) -> str | None:
        with self._storing():
            run = self._read("run")
        return None if run is None else str(run["model"])

    def write(self, inputs: list[str], lines: Iterable[str], failed: list[str]) -> None:
        """`failed` is read once the lines have been."""
        name = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:24]
        with self._storing(), self._whole(f"part-{name}.{self.format}") as stream:
            remaining = iter(lines)
            groups = iter(lambda: list(islice(remaining, ROWS_A_GROUP)), [])
            if self.format == "jsonl":
                for group in groups:
                    stream.write("".join(f"{line}\n" for line in group).encode())
            else:
                with pq.ParquetWriter(stream, SCHEMA, compression="zstd") as writer:
                    for group in groups:
                        writer.write_table(pa.Table.from_pylist([_row(line) for line in group], SCHEMA))
            self._store(name, {"inputs": inputs, "failed": failed})

    def tidy(self) -> None:
        """Removes what killed workers left half written."""
        with self._storing() as (system, _):
            for entry in self._entries("/_inferry"):
                if entry.base_name.endswith(".partial"):
                    system.delete_file(entry.path)

    def _claim(self, digest: str) -> None:
        run = self._read("run")
        entries = [
            entry.base_name for entry in self._entries("") if not entry.base_name.startswith((".", "_"))
        ]
        if not entries and (run is None or run["version"] <= VERSION):
            system, root = _storage.locate(self.location)
            system.create_dir(f"{root}/_inferry")
            self._store("run", {"version": VERSION, "format": self.format, "model": digest})
        elif run is None:
            raise UsageError(
                f"{self.location}: it holds other files, such as {entries[0]}; give a new folder"
            )
        elif run["version"] > VERSION:
            raise Error(f"{self.location}: a later inferry wrote it; upgrade, or give a new folder")
        elif (run["model"], run["format"]) != (digest, self.format):
            raise UsageError(
                f"{self.location}: it holds results of another model, other options or another format; give a new folder"
            )

    @contextmanager
    def _storing(self) -> Iterator[tuple[fs.FileSystem, str]]:
        try:
            yield _storage.locate(self.location)
        except OSError as error:
            raise Error(f"{self.location}: it cannot hold the results ({error})") from None

    @contextmanager
    def _whole(self, name: str) -> Iterator[Any]:
        system, root = _storage.locate(self.location)
        partial = f"{root}/_inferry/{uuid.uuid4().hex}.partial"
        with system.open_output_stream(partial) as stream:
            yield stream
        system.move(partial, f"{root}/{name}")

    def _entries(self, folder: str) -> list[fs.FileInfo]:
        system, root = _storage.locate(self.location)
        return list(system.get_file_info(fs.FileSelector(root + folder, allow_not_found=True)))

    def _store(self, name: str, facts: object) -> None:
        with self._whole(f"_inferry/{name}.json") as stream:
            stream.write(json.dumps(facts).encode())

    def _read(self, name: str) -> Any:
        system, root = _storage.locate(self.location)
        try:
            with system.open_input_stream(f"{root}/_inferry/{name}.json") as stream:
                return json.loads(stream.read())
        except FileNotFoundError:
            return None
