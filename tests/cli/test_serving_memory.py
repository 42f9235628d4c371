"""Nothing that callers send makes the server keep more and more."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from helpers import each_runtime, save_model
from servers import site_fixture  # noqa: F401
from serving import form, serve, spots, tensor_request


def ask_in_turn(served, requests):
    with closing(served.connection()) as connection:
        for request in requests:
            connection.request("POST", *request)
            reply = connection.getresponse()
            assert (reply.status, reply.read())[0] == 200


def test_the_memory_of_large_bodies_and_tensors_goes_back(site):
    served = serve(site)
    zeros = bytes(8_000_000)
    requests = [
        ("/v1/predict", zeros),
        ("/v1/predict", *form(image=zeros)),
        ("/v1/predict", gzip.compress(zeros), {"Content-Encoding": "gzip"}),
        ("/v2/models/spots/infer", *tensor_request("x", np.zeros(2_000_000, "f4"))),
    ]
    before = served.megabytes()
    with ThreadPoolExecutor(8) as callers:
        assert set(callers.map(lambda request: served.ask(*request).status, requests * 6)) == {400}
    served.wait_for(lambda: served.megabytes() < before + 6)


def test_ever_new_keys_take_no_memory(site):
    served = serve(site, "--workers", 1)
    picture = spots(kind="BMP")
    requests = [
        (f"/v1/predict?conf={i / 2000}&iou={i / 3000}&classes={i % 3}", picture) for i in range(1, 1200)
    ]
    ask_in_turn(served, requests[:200])
    before = served.megabytes()
    ask_in_turn(served, requests[200:])
    assert served.megabytes() < before + 1


@pytest.mark.slow
@each_runtime
def test_ever_new_shapes_fill_only_a_bounded_cache(site, runtime):
    # One runtime would keep a kernel for each shape, and the other a place for each tensor of each shape.
    nodes = " ".join(f"t{i + 1} = Sin(t{i})" for i in range(100 if runtime == "onnxruntime" else 1))
    graph = f"""g (float[1,1,W] x) => (float[1,1,1] y) <float[1,1,3] w = {{1, 2, 3}}> {{
        t0 = Conv(x, w)  {nodes}  y = ReduceMax({nodes.split()[-3]}) }}"""
    served = serve(
        site, "-m", save_model(graph), "-r", runtime, "--task", "raw", "--workers", 1, "--threads", 1
    )
    requests = [
        ("/v2/models/model/infer", *tensor_request("x", np.zeros((1, 1, width), "f4")))
        for width in range(2200, 200, -1)
    ]
    ask_in_turn(served, requests[:1200])
    before = served.megabytes()
    ask_in_turn(served, requests[1200:])
    # OpenVINO's heap settles only after some 5000 shapes. With all its kernels, these would take 50 MB.
    assert served.megabytes() < before + (1 if runtime == "onnxruntime" else 15)
