"""Runs a model over an archive of pictures and videos on a Ray cluster; see docs/reference/ray.md."""

import json
import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

try:
    import ray
    import ray.data
except ImportError as error:
    raise ImportError("inferry.ray needs Ray Data; install it with: pip install 'inferry[ray]'") from error

from inferry import _options
from inferry._errors import Error, UsageError
from inferry._library import logger
from inferry._media import is_still_name
from inferry._model import Model, Stored
from inferry._paths import PathLike
from inferry.ray import _blueprint, _storage
from inferry.ray._output import Output
from inferry.ray._worker import Worker

__all__ = ["Summary", "run"]

# Enough for machines that come and go; a file that crashes its worker must not loop for ever.
_TASK_RETRIES = 8
_FIRST_WITHOUT_RETRY_LIMIT = (2, 64)
_NOT_FOR_CLUSTERS = {
    "threads": "use cpus_per_actor",
    "stats": "use the summary that this returns",
    "serve": "use Ray's dashboard",
    "events": "use track=True, which gives each row's objects their tracks",
}


@dataclass(frozen=True)
class Summary:
    """inputs = skipped + processed + failed."""

    inputs: int
    skipped: int
    """An earlier run has their rows, be those results or errors."""
    processed: int
    failed: int
    """Each has a row with an `error`."""


def _tasks(inputs: list[str], pictures_per_task: int) -> list[list[str]]:
    """A video is a task of its own. Those go first, so that no long one is left to run alone."""
    stills = [name for name in inputs if is_still_name(name)]
    videos = [[name] for name in inputs if not is_still_name(name)]
    return videos + [
        stills[first : first + pictures_per_task] for first in range(0, len(stills), pictures_per_task)
    ]


def run(
    model: Model | Stored,
    sources: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    format: Literal["parquet", "jsonl"] = "parquet",
    cpus_per_actor: int = 1,
    gpus_per_actor: float = 0,
    actors: int | None = None,
    pictures_per_task: int = 256,
    retry_errors: bool = False,
    **options: Any,
) -> Summary:
    """Writes a row for each picture or frame of `sources` into the folder `output`.

    The sources are files, folders with all that is below them, globs, lists, or s3://, gs:// and http(s)://
    addresses. Every node must see them, the model and `output`. A file that fails becomes a row with an
    `error`. Inputs that `output` already holds are skipped, so an interrupted run is simply started again.

    - `model` is what `Model` takes, which only the actors then open; or a `Model`, such as a cascade.
    - `output` is on a shared disk or in a store that Arrow knows. Its name must be UTF-8.
    - Each actor reserves `cpus_per_actor`, which its model and its decoders share. One that reserves no GPU
      sees none of NVIDIA's, unless `runtime`, `decoder` or a TensorRT plan asks for one.
    - `actors` is the most; by default, as many as the cluster has room for.
    - A task has at most `pictures_per_task` pictures, or one video.
    - `retry_errors` runs those of `sources` again that failed before. All other rows stay.
    - The options are those of `Model`, and of its sources, such as `fps`; but not `threads`, `stats`, `serve`
      or `events`.
    """
    if min(cpus_per_actor, pictures_per_task, 1 if actors is None else actors) < 1 or cpus_per_actor % 1:
        raise UsageError("cpus_per_actor, actors and pictures_per_task must be whole numbers of 1 or more")
    for key, cure in _NOT_FOR_CLUSTERS.items():
        if options.get(key):
            raise UsageError(f"{key}: it is for a run in one process; {cure}")
    if tuple(map(int, ray.__version__.split(".")[:2])) >= _FIRST_WITHOUT_RETRY_LIMIT:
        raise Error(
            f"Ray {ray.__version__} would retry for ever a file that crashes its worker; "
            "install an earlier one with: pip install 'inferry[ray]'"
        )
    _options.to_native(options)  # A wrong key is told before the cluster is.
    blueprint = _blueprint.of(model, options)
    inputs = _storage.list_inputs(sources)
    folder = Output(_storage.absolute(output), format)
    finished = folder.begin(blueprint.digest(), set(map(_storage.shown, inputs)) if retry_errors else set())
    waiting = [name for name in inputs if _storage.shown(name) not in finished]
    failed = 0
    if waiting:
        if not ray.is_initialized():
            ray.init()
        slots = max(int(ray.cluster_resources().get("CPU", 0) // cpus_per_actor), 1)
        if gpus_per_actor:
            slots = max(min(slots, int(ray.cluster_resources().get("GPU", 0) // gpus_per_actor)), 1)
        tasks = _tasks(waiting, min(pictures_per_task, math.ceil(len(waiting) / (4 * (actors or slots)))))
        most = min(actors or len(tasks), len(tasks))
        logger.info("%d of %d inputs are left, as %d tasks", len(waiting), len(inputs), len(tasks))
        # With a second task in flight, a video could wait behind another while other actors idle.
        pool = ray.data.ActorPoolStrategy(
            min_size=1, max_size=most, initial_size=min(most, slots), max_tasks_in_flight_per_actor=1
        )
        # Ray shows every GPU to an actor that has reserved none, and all of those would crowd the first.
        hides_gpus = not gpus_per_actor and not blueprint.names_a_gpu()
        items = [{"inputs": json.dumps(task)} for task in tasks]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")  # That is max_task_retries.
            reports = ray.data.from_items(items, override_num_blocks=len(tasks)).map(
                Worker,
                fn_constructor_args=(blueprint, folder, int(cpus_per_actor), hides_gpus),
                compute=pool,
                num_cpus=cpus_per_actor,
                num_gpus=gpus_per_actor,
                max_task_retries=_TASK_RETRIES,
            )
        for report in reports.iter_rows():
            if report["fatal"]:
                raise (UsageError if report["is_usage"] else Error)(report["fatal"])
            failed += int(report["failed"])
        folder.tidy()
    if failed:
        logger.warning("%d inputs failed; their rows in %s have an error", failed, folder.location)
    return Summary(len(inputs), len(inputs) - len(waiting), len(waiting) - failed, failed)
