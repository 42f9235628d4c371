import signal
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from helpers import BUILD, ROOT, call, each_runtime, inferry, run, save_model

RKNN_INFER = BUILD / "bin/rknn_infer"
SOURCES = Path(__file__).parent / "plugins"
COMPILE = ["c++", "-std=gnu++17", "-shared", "-fPIC"]


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    """Linked to an NPU library that is not there when it runs, as the stock build's are."""
    folder = tmp_path_factory.mktemp("prebuilt")
    call(*COMPILE, "-xc++", "/dev/null", "-Wl,-soname,librknnrt.so", "-o", folder / "npu.so")
    call(
        *COMPILE,
        SOURCES / "prebuilt.cpp",
        "-Wl,--no-as-needed,-z,lazy",
        folder / "npu.so",
        "-o",
        folder / "plugin.so",
    )
    return folder / "plugin.so"


@pytest.fixture
def command(binary, monkeypatch):
    Path("libmine.so").symlink_to(binary)
    monkeypatch.setenv("FRAMES", "40")
    model = save_model("g (float[1,3,8,8] x) => (float[1,3,1,1] y) { y = GlobalMaxPool(x) }")
    return [RKNN_INFER, "-m", model, "--ignored", "-p", "mine"]


def calls(text, name):
    return [line.split()[1:] for line in text.splitlines() if line.split()[0] == name]


def assert_nothing_is_lost(text):
    assert sorted(calls(text, "input")) == sorted(call[:2] for call in calls(text, "output"))
    assert calls(text, "release") == [["on", "1"]] * len(calls(text, "input"))
    assert sorted(calls(text, "init")) == sorted(calls(text, "uninit"))


def test_a_binary_runs_unmodified_and_in_order(command):
    shown = call(*command).stdout
    assert "model 1 inputs of 8x8x3, format 1, type 3" in shown
    assert sorted(calls(shown, "init")) == [["0", "0"], ["0", "1"], ["1", "0"], ["1", "1"], ["1", "2"]]
    for thread in "01":
        assert [call[1:] for call in calls(shown, "output") if call[0] == thread] == [
            [str(i), str(i)] for i in range(40)
        ]
    assert_nothing_is_lost(shown)


def test_a_stop_drains_the_queue(command, monkeypatch):
    monkeypatch.setenv("FRAMES", "-1")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        shown = "".join(process.stdout.readline() for _ in range(100))
        process.send_signal(signal.SIGQUIT)
        shown += process.stdout.read()
        assert process.wait() == 0
    assert_nothing_is_lost(shown)


def test_it_is_never_dropped_even_as_a_live_source(command):
    assert_nothing_is_lost(
        inferry(
            "run", "-m", "model.onnx", "-p", "./libmine.so", "--live", "--fps", 1, "-o", "/dev/null"
        ).stdout
    )


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("missing", "lacks the callback `rknn_output`"),
        ("no workers", "at least one"),
        ("set_config", "set_config refused"),
        ("init", "init failed"),
        ("empty", "gave no input"),
        ("size", "gave 5 bytes"),
        ("output", "rknn_output failed"),
    ],
)
def test_a_fault_gets_a_clear_error_and_no_hang(command, monkeypatch, fault, expected):
    monkeypatch.setenv("FAULT", fault)
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode in ((1, 255) if fault == "output" else (255,))
    assert expected in done.stderr
    assert len(calls(done.stdout, "release")) == len(calls(done.stdout, "input"))
    assert len(calls(done.stdout, "init")) == len(calls(done.stdout, "uninit"))


def test_a_trailing_flag_is_an_error():
    assert "-p needs a value" in call(RKNN_INFER, "-p", status=255).stderr


def test_the_log_macros_bring_their_own_semicolon_and_get_top_sorts():
    Path("top.cpp").write_text("""#include <plugin_common.h>
        #include <utils_log.h>
        void log(void*, LOG_LEVEL, const char*, ...) {}
        int main() {
          d_rknn_plugin_warn("no semicolon %d", 1)
          float scores[] = {1, 3, 2}, best[2];
          uint32_t where[2];
          rknn_plugin_get_top(scores, best, where, 3, 2);
          return best[0] == 3 && where[0] == 1 && where[1] == 2 ? 0 : 1;
        }""")
    call("c++", f"-I{ROOT}/plugins/rknn_template/include", "top.cpp", "-o", "top")
    assert call("./top").returncode == 0


def test_a_video_plugin_has_its_macros_and_the_headers_that_it_counts_on():
    Path("video.cpp").write_text("""#include <utils_log.h>
        std::string heard;
        void log(void*, LOG_LEVEL level, const char* format, ...) { heard += std::to_string(level) + format; }
        int32_t open_decoder(int status) {
          CHECK_VAL(status < 0, d_mpp_module_error("failed", 1, 2); return -1;)
          d_mpp_module_debug("a") d_mpp_module_info("b") d_mpp_module_warn("c")
          return usleep(0);
        }
        int main() { return open_decoder(-1) != -1 || open_decoder(0) != 0 || heard != "3failed0a1b2c"; }""")
    call("c++", f"-I{ROOT}/plugins/rknn_template/include", "video.cpp", "-o", "video")
    assert call("./video").returncode == 0


@each_runtime
def test_a_source_compiles_and_reads_int8_heads_of_a_float_model(data, runtime):
    call(*COMPILE, f"-I{ROOT}/plugins/rknn_template/include", SOURCES / "yolov5.cpp", "-o", "libyolov5.so")
    square = Image.open(data / "images/bus.jpg").resize((640, 640))
    square.save("picture.png")
    Path("picture.rgb").write_bytes(square.tobytes())
    model = data / "models/yolov5n_fp16.onnx"
    heads = ",".join(f"/model.24/m.{level}/Conv" for level in range(3))

    done = inferry(
        "run", "-m", model, "--outputs", heads, "-r", runtime, "-p", "./libyolov5.so", "-o", "/dev/null"
    )
    score, x = map(float, done.stdout.split())
    people = run(model, "picture.png", "--classes", "person")[0]["detections"]
    same = min(people, key=lambda person: abs((person["box"][0] + person["box"][2]) / 2 - x))
    assert "UINT8 NHWC, 3 outputs" in done.stderr
    assert x == pytest.approx((same["box"][0] + same["box"][2]) / 2, abs=3)
    assert score == pytest.approx(people[0]["score"], abs=0.02)
