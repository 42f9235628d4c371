"""Takes a trained model to the device it must run on.

>>> import inferry
>>> for found in inferry.Model("yolov8n.onnx").predict("photo.jpg").detections:
...     print(found.label, found.score, found.box)

The package runs the same library as the command, and brings the command along. It is fully typed. Of its
data classes only `Input` is for you to make, and the others may gain members. A path is a `str` or any
`os.PathLike`. It need not be UTF-8: give a name that you have as bytes as `os.fsdecode(name)`.

Failures raise `Error`, and wrong requests its subclass `UsageError`. So does a keyword that can have no effect
where it is given, such as `conf` in `Pipeline`. Messages go to the logger `inferry`. Warnings, such as every
fallback, show by default, and `logging.basicConfig(level=logging.INFO)` also shows what inferry assumed.

The GIL is released during all work. Ctrl-C raises `KeyboardInterrupt` while a model is downloaded, compiled or
run, or a pipeline waits. A runtime cannot be stopped halfway, so that call finishes in the background. A call
that follows a quick one on the same model or session hears Ctrl-C when it returns.

The package finds the runtimes of the wheels `onnxruntime`, `onnxruntime-gpu`, `openvino` and `onnxruntime-qnn`
without importing them. It names them in `INFERRY_LIBRARY_PATH` and `INFERRY_QNN_LIBRARY`, after what you have
set there. You can import it before or after those packages, `onnx`, `torch` and `cv2`.
"""

from inferry._devices import Device, Runtime, runtimes
from inferry._errors import Error, UsageError
from inferry._inputs import Input
from inferry._library import native as _library
from inferry._model import Model, RuntimeChoice, RuntimeTime, TensorInfo
from inferry._pipeline import Pipeline
from inferry._requests import Overloaded, TooLarge, TooLate
from inferry._results import (
    Box,
    Classification,
    Crop,
    Detection,
    Event,
    Keypoint,
    Mask,
    PixelMap,
    Result,
    Segment,
    Timing,
)
from inferry._session import Session
from inferry._stats import Connection, LineCounts, RequestStats, SinkStats, SourceStats, Stats, ZoneCounts

__version__ = _library.version

__all__ = [
    "Box",
    "Classification",
    "Connection",
    "Crop",
    "Detection",
    "Device",
    "Error",
    "Event",
    "Input",
    "Keypoint",
    "LineCounts",
    "Mask",
    "Model",
    "Overloaded",
    "Pipeline",
    "PixelMap",
    "RequestStats",
    "Result",
    "Runtime",
    "RuntimeChoice",
    "RuntimeTime",
    "Segment",
    "Session",
    "SinkStats",
    "SourceStats",
    "Stats",
    "TensorInfo",
    "Timing",
    "TooLarge",
    "TooLate",
    "UsageError",
    "ZoneCounts",
    "runtimes",
]
