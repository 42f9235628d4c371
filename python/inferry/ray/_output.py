"""The folder of results. Each task's rows appear at once, under a name that follows from its inputs, so a
task that Ray runs again replaces its own rows and can never double them.

    part-NAME.parquet      the rows, or .jsonl
    _inferry/run.json      the format's version, the model's digest, and the id of the one run that may write
    _inferry/NAME.json     which inputs a part holds, and which of them failed; it counts once the part exists.
                           While rows are being taken out for a retry, `dropping` names their sources
"""

import hashlib
import json
import re
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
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
MASK = ("mask", pa.struct([("size", pa.list_(pa.int32())), ("counts", pa.string())]))
MAP = pa.struct([("width", pa.int32()), ("height", pa.int32()), ("min", pa.float64()), ("max", pa.float64())])
DETECTION = pa.struct(
    [
        *SCORED,
        ("box", pa.list_(pa.float64())),
        ("track", pa.int64()),
        ("keypoints", pa.list_(pa.list_(pa.float64()))),
        MASK,
        ("extra", pa.string()),
        ("angle", pa.float64()),
        ("corners", pa.list_(pa.list_(pa.float64()))),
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
        ("embedding", pa.list_(pa.float64())),
        ("segments", pa.list_(pa.struct([("label", pa.string()), ("class", pa.int32()), MASK]))),
        ("map", MAP),
        ("text", pa.string()),
        ("score", pa.float64()),
    ]
)


def _fitted(values: dict[str, Any], columns: frozenset[str]) -> dict[str, Any]:
    """Whatever has no column of its own is kept as JSON."""
    extra = {key: value for key, value in values.items() if key not in columns}
    return values | {"extra": json.dumps(extra) if extra else None}


def _table(lines: list[str], schema: pa.Schema) -> pa.Table:
    row_keys = frozenset(schema.names)
    detection_keys = frozenset(column.name for column in schema.field("detections").type.value_type)
    rows = [_fitted(json.loads(line), row_keys) for line in lines]
    for row in rows:
        if "detections" in row:
            row["detections"] = [_fitted(found, detection_keys) for found in row["detections"]]
    return pa.Table.from_pylist(rows, schema)


@dataclass
class Output:
    location: str
    format: str
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    schema: pa.Schema = field(default_factory=lambda: SCHEMA)
    """`begin` makes it that of the parts that are there, for readers take one part's columns for all."""

    def begin(self, digest: str, to_retry: set[str]) -> set[str]:
        """Supersedes earlier runs, and returns the finished inputs. Those of `to_retry` that failed are not."""
        if self.format not in ("parquet", "jsonl"):
            raise UsageError(f"format: expected parquet or jsonl, not {self.format!r}")
        if _storage.valid(self.location) != self.location:
            raise UsageError(
                f"{self.location}: Arrow takes only names in UTF-8; give the results another folder"
            )
        with self._storing():
            self._claim(digest)
            self.tidy()
            finished: set[str] = set()
            for name, record in self._records().items():
                kept = self._release(name, record, to_retry)
                if kept and not finished and self.format == "parquet":
                    self.schema = self._schema_of(self._part(name))
                finished.update(map(_storage.shown, kept))  # The first release recorded whole queries.
            return finished

    def digest(self) -> str | None:
        with self._storing():
            run = self._read("run")
        return None if run is None else str(run["model"])

    def write(self, inputs: list[str], lines: Iterable[str], failed: list[str]) -> None:
        """`failed` is read once the lines have been."""
        name = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:24]
        with self._storing(), self._whole(self._part(name)) as stream:
            remaining = iter(lines)
            groups = iter(lambda: list(islice(remaining, ROWS_A_GROUP)), [])
            if self.format == "jsonl":
                for group in groups:
                    stream.write("".join(f"{line}\n" for line in group).encode())
            else:
                with pq.ParquetWriter(stream, self.schema, compression="zstd") as writer:
                    for group in groups:
                        writer.write_table(_table(group, self.schema))
            self._store(name, {"inputs": inputs, "failed": failed})

    def tidy(self) -> None:
        """Removes what killed workers left half written."""
        with self._storing() as (system, _):
            entries = self._entries("/_inferry")
            if self._is_current():  # Otherwise they are a later run's, which is still writing them.
                for entry in entries:
                    if entry.base_name.endswith(".partial"):
                        with suppress(FileNotFoundError):
                            system.delete_file(entry.path)

    def _part(self, name: str) -> str:
        return f"part-{name}.{self.format}"

    def _schema_of(self, part: str) -> pa.Schema:
        system, root = _storage.locate(self.location)
        try:
            with system.open_input_file(f"{root}/{part}") as file:
                return pq.ParquetFile(file).schema_arrow
        except pa.ArrowInvalid:
            raise Error(f"{self.location}: {part} is damaged; remove it, and run again") from None

    def _records(self) -> dict[str, Any]:
        """Of the parts that exist, by name."""
        files = sorted(entry.base_name for entry in self._entries(""))
        names = [found[1] for file in files if (found := re.fullmatch(rf"part-(.*)\.{self.format}", file))]
        with ThreadPoolExecutor(16) as pool:
            records = dict(zip(names, pool.map(self._read, names), strict=True))
        holders: dict[str, str] = {}
        for name, record in records.items():
            if record is None:
                raise Error(f"{self.location}: {self._part(name)} has no record in _inferry; remove the part")
            for source in record["inputs"]:
                if (first := holders.setdefault(source, name)) != name:
                    raise Error(
                        f"{self.location}: {self._part(first)} and {self._part(name)} both hold {source}, "
                        "as when two runs overlap; remove one of the two, and run again"
                    )
        return records

    def _release(self, name: str, record: dict[str, Any], to_retry: set[str]) -> list[str]:
        """Takes the failed inputs of `to_retry` out of a part, and returns those that stay.

        The record first says which rows are to go, so that any later run completes what a crash interrupts.
        """
        dropping = {
            _storage.valid(source) for source in record["failed"] if _storage.shown(source) in to_retry
        }
        dropping.update(record.get("dropping", ()))
        if not dropping:
            return list(record["inputs"])
        kept = {
            key: [source for source in record[key] if _storage.valid(source) not in dropping]
            for key in ("inputs", "failed")
        }
        if kept["inputs"]:
            self._store(name, kept | {"dropping": sorted(dropping)})
            self._drop_rows(self._part(name), dropping)
            self._store(name, kept)
        else:
            system, root = _storage.locate(self.location)
            self._require_current()
            system.delete_file(f"{root}/{self._part(name)}")
        return kept["inputs"]

    def _drop_rows(self, part: str, sources: set[str]) -> None:
        system, root = _storage.locate(self.location)
        with self._whole(part) as stream, system.open_input_file(f"{root}/{part}") as old:
            if self.format == "jsonl":
                lines = old.read().splitlines(keepends=True)
                stream.write(b"".join(line for line in lines if json.loads(line)["source"] not in sources))
            else:
                table = pq.ParquetFile(old).read()
                table = table.filter([source not in sources for source in table["source"].to_pylist()])
                pq.write_table(table, stream, row_group_size=ROWS_A_GROUP, compression="zstd")

    def _is_current(self) -> bool:
        return bool((self._read("run") or {}).get("id") == self.run_id)

    def _require_current(self) -> None:
        if not self._is_current():
            raise Error(f"{self.location}: a later run has taken it over; let that one finish")

    def _claim(self, digest: str) -> None:
        run = self._read("run")
        entries = [
            entry.base_name for entry in self._entries("") if not entry.base_name.startswith((".", "_"))
        ]
        if not entries and (run is None or run["version"] <= VERSION):
            system, root = _storage.locate(self.location)
            system.create_dir(f"{root}/_inferry")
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
        self._store("run", {"version": VERSION, "format": self.format, "model": digest, "id": self.run_id})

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
        try:
            with system.open_output_stream(partial) as stream:
                yield stream
            if name != "_inferry/run.json":  # Writing that one is how a run takes over.
                self._require_current()
            system.move(partial, f"{root}/{name}")
        except BaseException:
            with suppress(OSError):
                system.delete_file(partial)
            raise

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
        except ValueError:
            cure = "give a new folder" if name == "run" else f"remove {self._part(name)}, and run again"
            raise Error(f"{self.location}: _inferry/{name}.json is damaged; {cure}") from None
