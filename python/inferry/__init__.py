"""Takes a trained model to the device it must run on.

>>> import inferry
>>> for found in inferry.Model("yolov8n.onnx").predict("photo.jpg").detections:
...     print(found.label, found.score, found.box)
"""

from inferry._devices import Device, Runtime, runtimes
from inferry._errors import Error, UsageError
from inferry._inputs import Input
from inferry._library import native as _library
from inferry._model import Model, RuntimeChoice, TensorInfo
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
