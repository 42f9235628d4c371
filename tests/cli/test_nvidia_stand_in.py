"""The stand-in for CUDA's driver must catch what a GPU would not forgive, or the tests on it prove nothing."""

import signal
import sys

import pytest

from helpers import call
from nvidia import STAND_INS

START = f"""from ctypes import *
cuda = CDLL("{STAND_INS}/libcuda.so.1")
context, stream, device, pinned = (c_void_p() for _ in range(4))
four = c_size_t(4)
assert cuda.cuInit(0) == 0 and cuda.cuMemAlloc_v2(byref(device), four) != 0  # There is no context yet.
cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuStreamCreate(byref(stream), 1)
cuda.cuMemAlloc_v2(byref(device), four)
cuda.cuMemAllocHost_v2(byref(pinned), four)
cuda.cuMemsetD8Async(device, 7, four, stream)
cuda.cuMemcpyAsync(pinned, device, four, stream)
"""
WAIT = "cuda.cuStreamSynchronize(stream)\n"
END = "cuda.cuStreamDestroy_v2(stream); cuda.cuMemFreeHost(pinned)\n"
FREE = "cuda.cuMemFree_v2(device)\n"
MISUSE, CRASH = 97, -signal.SIGSEGV


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        (f"assert string_at(pinned, 1)[0] != 7\n{WAIT}assert string_at(pinned, 1)[0] == 7\n{FREE}{END}", 0),
        (f"{WAIT}string_at(device, 4)", CRASH),
        (FREE + WAIT, CRASH),
        (END + FREE, MISUSE),
        (WAIT + END, MISUSE),
        (f"cuda.cuMemcpyAsync(pinned, device, c_size_t(5), stream)\n{WAIT}{FREE}{END}", MISUSE),
    ],
    ids=["late work", "touched", "freed too soon", "not waited for", "leaked", "overrun"],
)
def test_the_driver_is_strict(steps, status):
    call(
        sys.executable,
        "-c",
        "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n" + START + steps,
        status=status,
    )
