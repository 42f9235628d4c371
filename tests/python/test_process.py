"""Living in a Python process: signals, the GIL, exit, and other packages."""

import ast
import itertools
import re
import signal
import sys
import threading
from pathlib import Path

import pytest

import inferry
from helpers import BUILD, ROOT, call, colour_model, frames_in, picture
from inferry import _media
from models import detector, endless_model, python, start_python

USES = {
    "inferry": """import inferry
for runtime in sys.argv[1:]:
    assert inferry.Model("model.onnx", runtime=runtime, strict=True).predict("picture.jpg").classes[0].class_id == 0""",
    "onnxruntime": """import onnxruntime
assert onnxruntime.InferenceSession("model.onnx").run(None, {"x": ones})[0].sum() == 3""",
    "openvino": """sys.modules["openvino_telemetry"] = None
import openvino
assert openvino.compile_model("model.onnx", "CPU")(ones)[0].sum() == 3""",
    "cv2": """import cv2
assert cv2.VideoCapture("picture.jpg").read()[1].shape == (64, 64, 3)""",
    "onnx": """import onnx
onnx.checker.check_model(onnx.shape_inference.infer_shapes(onnx.load("model.onnx")))""",
    "torch": """import torch
assert torch.nn.functional.conv2d(torch.from_numpy(ones), torch.ones(1, 3, 8, 8)).item() == 192""",
}


def use_in_order(order, **options):
    """Each package works when it is imported, and again when all are."""
    colour_model(), picture("picture.jpg")
    steps = [USES[name] for name in order]
    start = "import sys, numpy; ones = numpy.ones((1, 3, 8, 8), 'f')"
    backends = [path.stem for path in BUILD.glob("lib/inferry/backends/*.so") if path.stem in USES]
    python("\n".join([start, *steps, *steps]), *backends, **options)


@pytest.mark.parametrize(
    "order", ["inferry onnxruntime openvino cv2 onnx", "onnx cv2 openvino onnxruntime inferry"]
)
def test_it_works_beside_other_packages(order):
    use_in_order(order.split())


@pytest.mark.slow
def test_it_works_beside_them_in_any_order():
    for order in itertools.permutations(["inferry", "onnxruntime", "openvino", "cv2"]):
        use_in_order(order)


BUSY = {
    "predict": "model.predict({'n': [2**62]})",
    "session": "inferry.Session(model).run([2**62])",
    "pipeline": "model.stream([{'n': [2**62]}]).run()",
    "source": "list(model.stream(threading.Event().wait))",
}


@pytest.mark.parametrize("work", BUSY)
def test_ctrl_c_interrupts_any_wait_and_python_goes_on(work):
    endless_model()
    process = start_python(f"""
        import inferry, sys, threading
        model = inferry.Model("endless.onnx")
        threading.Timer(0.5, print, ["busy"]).start()  # It needs the GIL.
        try:
            {BUSY[work]}
        except KeyboardInterrupt:
            print(model.predict({{"n": [1]}}).outputs["y"])
        sys.exit(7)""")
    try:
        assert process.stdout.readline() == "busy\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == "[1.]\n"
        assert process.returncode == 7
    finally:
        process.kill()


def test_threads_compute_without_the_gil():
    model = inferry.Model(endless_model(), threads=1)
    worker = threading.Thread(target=model.predict, args=({"n": [200_000]},))
    model.predict({"n": [1]})
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # This thread now runs again only when the other gives up the GIL.
    try:
        worker.start()
        assert worker.is_alive()
    finally:
        sys.setswitchinterval(interval)
        worker.join()


def test_python_exits_cleanly_with_work_going_on():
    detector()
    done = python("""
        import inferry, itertools, numpy, threading
        model, black = inferry.Model("detector.onnx"), numpy.zeros((64, 64, 3), "uint8")
        def work():
            while True:
                model.predict(black)
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        pipeline = model.stream(itertools.repeat(black), "out.mp4")
        print(len(list(itertools.islice(pipeline, 30))))""")
    assert (done.stdout, done.stderr) == ("30\n", "")
    assert frames_in("out.mp4") >= 30


LEFT_BEHIND = {
    "a worker": """
        def inputs():
            yield {"n": [2**62]}
            threading.Timer(2, pipeline.stop).start()
        pipeline = model.stream(inputs())
        pipeline.run()""",
    "a call": """
        threading.Thread(target=model.predict, args=({"n": [2**62]},), daemon=True).start()
        time.sleep(1)""",
}


@pytest.mark.parametrize("what", LEFT_BEHIND)
def test_exit_runs_the_hosts_handlers_and_does_not_crash_under(what):
    endless_model()
    start = """
        import ctypes, sys, threading, time
        libc = ctypes.CDLL(None)
        libc.strdup.restype = ctypes.c_void_p
        libc.__cxa_atexit(libc.puts, ctypes.c_void_p(libc.strdup(b"the handler ran")), None)
        import inferry
        model = inferry.Model("endless.onnx")"""
    assert python(f"{start}{LEFT_BEHIND[what]}\n        sys.exit(7)", status=7).stdout == "the handler ran\n"


def test_the_package_starts_the_command():
    assert call(sys.executable, "-m", "inferry", "--version").stdout == f"inferry {inferry.__version__}\n"


def test_qualcomms_wheel_is_announced_without_being_imported(monkeypatch):
    Path("onnxruntime_qnn").mkdir()
    Path("onnxruntime_qnn/__init__.py").write_text("raise SystemExit(1)")
    provider = Path("onnxruntime_qnn/libonnxruntime_providers_qnn.so").absolute()
    provider.touch()
    program = "import inferry, os; print(os.path.abspath(os.environ['INFERRY_QNN_LIBRARY']))"
    assert python(program).stdout == f"{provider}\n"
    monkeypatch.setenv("INFERRY_QNN_LIBRARY", "/own.so")
    assert python(program).stdout == "/own.so\n"


def test_the_stub_describes_the_native_module():
    def public(names):
        return {name for name in names if not name.startswith("_")}

    stub = ast.parse((ROOT / "python/inferry/_native.pyi").read_text())
    declared = {}
    for node in stub.body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            members = node.body if isinstance(node, ast.ClassDef) else []
            declared[node.name] = public(
                re.match(r"(?:@\w+\s+)?(?:def )?(\w+)", ast.unparse(one))[1] for one in members
            )
    assert {*declared, "version", "picture_extensions", "video_extensions"} == public(dir(inferry._native))
    for name, members in declared.items():
        if members:
            assert members == public(dir(getattr(inferry._native, name)))


def test_python_knows_the_names_that_the_library_takes_from_a_folder():
    for suffix in [*_media.IMAGES, *_media.VIDEOS, ".psd", ".json"]:
        Path(picture("all/a.png.png")).rename(f"all/a{suffix}")
    taken = {Path(result.source).name for result in inferry.Model(colour_model()).stream("all")}
    assert taken == {file.name for file in Path("all").iterdir() if _media.is_media_name(file.name)}
    assert {"a.jpg", "a.mp4"} < taken
    assert [_media.is_still_name(name) for name in ("A.JPG", "a.gif", "a.mp4")] == [True, False, False]


def test_the_package_pins_the_openvino_of_the_set_up():
    pins = [
        set(re.findall(r"openvino==[\d.]+", (ROOT / name).read_text()))
        for name in ("pyproject.toml", "scripts/versions.txt")
    ]
    assert pins[0] == pins[1] != set()
