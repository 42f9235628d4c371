import tracemalloc

import numpy as np
import pytest

import inferry
from helpers import each_runtime, save_model
from models import python
from rivals import install, laborious_identity


def session_of(graph, **options):
    return inferry.Session(inferry.Model(save_model(graph), **options))


@each_runtime
def test_the_runtime_works_in_numpys_own_memory(runtime):
    session = session_of(
        "g (float[1024,1024] x) => (float[1024,1024] y) { y = Neg(x) }", runtime=runtime, strict=True
    )
    x, y = np.ones((1024, 1024), np.float32), np.zeros((1024, 1024), np.float32)
    tracemalloc.start()
    assert session.run(x, out={"y": y})["y"] is y
    assert tracemalloc.get_traced_memory()[1] < x.nbytes / 4
    tracemalloc.stop()
    assert (y == -1).all()

    first, second = session.run({"x": x * 2})["y"], session.run(x.T * 3)["y"]
    assert first.flags.owndata
    assert (y[0, 0], first[0, 0], second[0, 0]) == (-1, -2, -3)
    assert session.runtime == f"{runtime}:cpu"


@each_runtime
def test_dynamic_outputs_outlive_later_runs_and_the_session(runtime):
    session = session_of("g (float[N] x) => (float[N] y) { y = Neg(x) }", runtime=runtime, strict=True)
    assert session.inputs[0].shape == (None,)
    own = np.zeros(3, np.float32)
    session.run(np.float32([1, 2, 3]), out={"y": own})
    kept = [session.run(np.arange(count, dtype=np.float32))["y"] for count in (3, 5000, 0, 2)]
    del session
    assert [array.tolist() for array in kept] == [(-np.arange(count)).tolist() for count in (3, 5000, 0, 2)]
    assert own.tolist() == [-1, -2, -3]


@pytest.mark.parametrize("kind", ["float16", "double", "int8", "uint8", "int32", "int64", "bool"])
def test_each_type_crosses(kind):
    session = session_of(
        f"g ({kind}[N] x, {kind} s) => ({kind}[N] y, {kind} t) {{ y = Identity(x) t = Identity(s) }}"
    )
    x = np.array([1, 0, 1], kind)
    found = session.run({"x": x.astype(x.dtype.newbyteorder(">")), "s": x[0]})
    assert (found["y"].dtype, found["y"].tolist(), found["t"].shape) == (x.dtype, x.tolist(), ())


def test_wrong_tensors_are_refused_and_the_session_goes_on():
    session = session_of("g (float[2] a, float[2] b) => (float[2] y) { y = Add(a, b) }")
    a = np.float32([1, 2])
    for inputs, out, said in [
        ({"a": a}, None, "give each by name"),
        (a, None, "give each by name"),
        ({"a": a, "b": a.astype(np.float64)}, None, r'"b": expected float32 \[2\], got float64'),
        ({"a": a, "b": a[:1]}, None, r"got float32 \[1\]"),
        ({"a": a, "b": a}, {"z": a.copy()}, "not 'z'"),
        ({"a": a, "b": a}, {"y": np.zeros(4, np.float32)[::2]}, "contiguous, writable"),
        ({"a": a, "b": a}, {"y": np.zeros(1, np.float32)}, r"expected float32 \[2\]"),
        ({"a": a, "b": a}, {"y": a}, "overwrite an input"),
    ]:
        with pytest.raises(inferry.UsageError, match=said):
            session.run(inputs, out=out)
    assert session.run({"a": a, "b": a})["y"].tolist() == [2, 4]


def test_a_session_and_an_engine_file_stay_exact_once_precision_auto_has_switched(monkeypatch):
    install(monkeypatch, "quick")
    program = """
        import sys, inferry, numpy as np
        model = inferry.Model(sys.argv[1], runtime="quick", precision="auto")
        for x in np.random.default_rng(1).uniform(1, 2, (14, 1, 4)).astype(np.float32):
            last = model.predict({"x": x}).outputs["y"]
        model.save("saved.ferry")
        others = [inferry.Session(each).run(x)["y"] for each in (model, inferry.Model("saved.ferry"))]
        print([bool(np.allclose(y, x, rtol=1e-5)) for y in (last, *others)])"""
    assert python(program, laborious_identity()).stdout == "[False, True, True]\n"
