from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inferry._errors import UsageError
from inferry._inputs import dense
from inferry._library import Caller, call, native
from inferry._model import Model, TensorInfo

Arrays = dict[str, NDArray[Any]]


class Session:
    """Runs the network as exported on raw tensors, in NumPy's own memory.

    Threads that share a session take turns; to run at once, give each its own.
    """

    def __init__(self, model: Model, /) -> None:
        self._native = call(native.Session.open, model._native)
        self._call = Caller()
        self._bound: Arrays = {}
        self.inputs: list[TensorInfo] = self._native.inputs()
        self.outputs: list[TensorInfo] = self._native.outputs()
        self.runtime: str = self._native.runtime
        """As "runtime:device"."""
        self._certain = [output for output in self.outputs if output.name in self._native.certain]

    def run(
        self, inputs: Mapping[str, ArrayLike] | ArrayLike, /, *, out: Mapping[str, NDArray[Any]] | None = None
    ) -> Arrays:
        """Gives the outputs by name. They are yours to keep: a later run does not touch them.

        The runtime reads contiguous inputs in place, and writes straight into the arrays of `out`, or into
        new ones. Only an output whose shape is not known beforehand, and that `out` lacks, is copied.
        Types must be the model's own. A single input needs no name.
        """
        names = [tensor.name for tensor in self.inputs]
        given = inputs if isinstance(inputs, Mapping) else dict(zip(names, [inputs], strict=False))
        if set(given) != set(names):
            raise UsageError(
                f"the model's inputs are {names}, and it was given {list(given)}; give each by name"
            )
        arrays = {name: dense(values) for name, values in given.items()}
        outputs = dict(out or {})
        for name, array in outputs.items():
            self._check_output(name, array, arrays)
        for tensor in self._certain:
            if tensor.name not in outputs and tensor.name not in arrays:
                outputs[tensor.name] = np.empty([axis or 0 for axis in tensor.shape], tensor.dtype)

        bound = arrays | outputs
        found = bound | self._call(self._native.run, bound)
        self._bound = bound  # A runtime may hold on to memory until it is given another.
        return {tensor.name: found[tensor.name] for tensor in self.outputs}

    def _check_output(self, name: str, array: NDArray[Any], inputs: Arrays) -> None:
        if name in inputs or name not in [tensor.name for tensor in self.outputs]:
            raise UsageError(f"out: the model's outputs are {[t.name for t in self.outputs]}, not {name!r}")
        if not isinstance(array, np.ndarray) or not array.flags.carray or not array.dtype.isnative:
            raise UsageError(f"out: {name!r} is written in place, so it must be a contiguous, writable array")
        if any(np.may_share_memory(array, other) for other in inputs.values()):
            raise UsageError(
                f"out: {name!r} would overwrite an input while that is being read; give another array"
            )
