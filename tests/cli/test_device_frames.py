"""Frames that stay on a device, with a faked decoder and encoder and the simulators of RGA and the NPU."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from helpers import (
    BUILD,
    INFERRY,
    ROOT,
    call,
    colour_model,
    counters,
    error_of,
    ffmpeg,
    frames_in,
    inferry,
    lines_of,
    run,
    save_model,
    values_of,
    video,
)
from nvidia import STAND_INS, STRICTLY, use_nvidia
from simulated import convert, logged, use_simulators
from test_plugins import build

SIZE = "192x128"
FRAME_BYTES = 192 * 128 * 3 // 2
TENSOR_BYTES = 96 * 96 * 3
RAW = ["--task", "raw", "--resize", "letterbox", "--antialias", "false", "--workers", 1]
LUMA_SINK = r"""
#include <stdio.h>
static int show(const inferry_host* host, void* state, const inferry_result* result) {
  const inferry_picture* picture = &result->picture;
  long sum = 0;
  (void)host, (void)state;
  for (int y = 0; y < picture->height; ++y)
    for (int x = 0; x < picture->width; ++x) sum += picture->planes[0][y * picture->strides[0] + x];
  printf("%ld\n", sum);
  return INFERRY_OK;
}
static const inferry_sink sink = {sizeof(inferry_sink), "luma", NULL, show, NULL};
INFERRY_PLUGIN("luma", "1", {INFERRY_SINK, &sink})
"""


@pytest.fixture(scope="session")
def fake_hardware(tmp_path_factory):
    if (BUILD / "lib/inferry/codecs/ffmpeg-bundled.so").exists():
        pytest.skip("the fake is built against the system's FFmpeg")
    library = tmp_path_factory.mktemp("fake") / "libnvcuvid.so.1"
    call("cc", "-shared", "-fPIC", "-o", library, ROOT / "tests/cli/fake_hardware.c", "-ldl")
    return library


@pytest.fixture
def faked(_isolated, monkeypatch, fake_hardware):
    """Runs inferry with the fake, and with these variables."""
    use_simulators(monkeypatch)

    def command(*arguments, status=0, **variables):
        Path("fake.log").write_text("")
        given = {"FAKE_DECODER": "rkmpp", "LD_PRELOAD": fake_hardware, **variables}
        env = os.environ | {key: str(value) for key, value in given.items()}
        return inferry(*arguments, status=status, env=env)

    return command


def noted(word):
    return Path("fake.log").read_text().split().count(word)


def blocks_model(batch=1):
    """Gives the means of its picture's blocks, so that every part of the picture counts."""
    graph = f"""g (float[{batch},3,96,96] x) => (float[{batch},3,12,12] y) {{
        y = AveragePool<kernel_shape = [8, 8], strides = [8, 8]>(x) }}"""
    return save_model(graph, "net.onnx")


def npu_model(batch=1, **settings):
    return convert(blocks_model(batch), "net.rknn", quantized=1, std=255, **settings)


def assert_same_pictures(found, wanted):
    assert [one["frame"] for one in found] == [one["frame"] for one in wanted]
    differences = np.abs(np.subtract(*([values_of(one) for one in both] for both in (found, wanted))))
    assert differences.mean() < 1.5 / 255
    assert differences.max() < 12 / 255


def on_npu(faked, model, *arguments, **variables):
    """Its messages, once its results have been compared with those of software."""
    wanted = run(model, *arguments, *RAW)
    logged()
    done = faked("run", "-m", model, *arguments, *RAW, "--stats", "stats.json", **variables)
    assert_same_pictures(lines_of(done.stdout), wanted)
    return done.stderr


def copied_bytes(faked, model, *arguments, **variables):
    done = faked("bench", "-m", model, *arguments, *RAW, "--seconds", 0.2, "--json", **variables)
    return json.loads(done.stdout)["copied_bytes"]


def test_on_rockchip_the_host_copies_nothing(faked):
    model, clip = npu_model(), video(frames=10, size=SIZE)
    assert "warning" not in on_npu(faked, model, clip)
    assert counters()[0]["decoder"] == "rkmpp"
    assert noted("download") == 2  # The first frame, to check the decoder and to check RGA.
    calls = logged()
    assert (calls.count("improcess"), calls.count("imfill_t")) == (10, 1)
    assert copied_bytes(faked, model, clip) == 0

    picture_bytes = 96 * 64 * 3
    in_software = copied_bytes(faked, model, clip, "--decoder", "software")
    without_rga = copied_bytes(faked, model, clip, "--set", "rknn.rga=false")
    assert picture_bytes <= in_software <= TENSOR_BYTES
    assert picture_bytes <= without_rga - FRAME_BYTES <= TENSOR_BYTES
    assert "copies 0 bytes of pixels" in faked("bench", "-m", model, clip, *RAW, "--seconds", 0.1).stdout


@pytest.mark.parametrize(
    ("tags", "options", "variables"),
    [
        (["-colorspace", "bt709"], ["--color", "bgr"], {}),
        (["-pix_fmt", "yuvj420p"], ["--align", "top_left", "--pad", 7], {"SIMULATOR_HIGH_MEMORY": 1}),
        ([], [], {"FAKE_TAGS": 1}),
    ],
)
def test_rga_follows_the_video_s_colours_and_the_recipe(faked, tags, options, variables):
    clip = ffmpeg("-i", video(frames=3, size=SIZE), *tags, "tagged.mp4")
    assert "warning" not in on_npu(faked, npu_model(), clip, *options, **variables)
    assert logged().count("improcess") == 3


@pytest.mark.parametrize(("side", "jobs"), [(192, 3), (222, 3), (110, 0)], ids=["even", "nearly", "odd"])
def test_rga_crops_if_even_edges_are_within_half_a_pixel_of_the_input(faked, side, jobs):
    clip = ffmpeg("-i", video(frames=3, size="384x256"), "-vf", "gblur=sigma=8", "soft.mp4")
    command = ["run", "-m", npu_model(), clip, "--task", "raw", "--workers", 1]
    command += ["--resize", "crop", "--crop", side / 256, "--antialias", "false"]
    wanted, found = inferry(*command), faked(*command)
    assert "warning" not in found.stderr
    assert logged().count("improcess") == jobs
    assert_same_pictures(lines_of(found.stdout), lines_of(wanted.stdout))


def test_rga_and_the_processor_share_a_batch(faked):
    clips = [video("wide.mp4", 6, SIZE), video("tall.mp4", 6, "96x128"), video("small.mp4", 6, "64x48")]
    model = npu_model(batch=2)
    wanted = run(model, *clips, *RAW)
    logged()
    done = faked("run", "-m", model, *clips, *RAW, SIMULATOR_HIGH_MEMORY=1)
    assert "warning" not in done.stderr
    assert logged().count("improcess") == 12
    for clip in clips:
        assert_same_pictures(
            *([one for one in both if one["source"] == clip] for both in (lines_of(done.stdout), wanted))
        )


@pytest.mark.parametrize(
    ("size", "tags", "settings", "variables"),
    [
        ("64x48", [], {}, {}),
        ("800x128", [], {}, {}),
        (SIZE, [], {}, {"FAKE_ROWS": 4}),
        (SIZE, ["-colorspace", "bt2020nc"], {}, {}),
        (SIZE, [], {"offset": 64}, {}),
    ],
    ids=["too small", "too far to shrink", "unaligned", "other colours", "an offset"],
)
def test_beyond_rga_s_limits_the_processor_takes_the_frame(faked, size, tags, settings, variables):
    clip = ffmpeg("-i", video(frames=2, size=size), *tags, "tagged.mp4")
    assert "warning" not in on_npu(faked, npu_model(**settings), clip, **variables)
    assert "improcess" not in logged()
    assert counters()[0]["decoder"] == "rkmpp"


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"SIMULATOR_RGA_SWAPS": 1}, "differs from the processor's"),
        ({"SIMULATOR_FAIL": "importbuffer_fd"}, "/dev/rga"),
        ({"SIMULATOR_FAIL": "improcess:3"}, "improcess failed"),
        ({"SIMULATOR_FAIL": "rknn_mem_sync:1"}, "rknn_mem_sync failed"),
        ({"SIMULATOR_HIGH_MEMORY": 1, "FAKE_ROWS": 4, "INFERRY_RKNN_CHIP": "rk3568"}, "Unsupported"),
    ],
)
def test_rga_that_fails_or_differs_gives_way_with_one_warning(faked, variables, cause):
    log = on_npu(faked, npu_model(), video(frames=5, size=SIZE), **variables)
    assert log.count("warning: pictures are prepared by the processor") == 1
    assert cause in log


def test_a_flat_first_frame_proves_nothing(faked):
    clip = ffmpeg("-i", video(frames=4, size=SIZE), "-vf", "drawbox=t=fill:enable='lt(n,2)'", "dark.mp4")
    assert "differs" in on_npu(faked, npu_model(), clip, SIMULATOR_RGA_SWAPS=1)


def test_a_grey_night_does_not_prove_the_colours(faked):
    clip = ffmpeg("-i", video(frames=110, size=SIZE), "-vf", "hue=s=0:enable='lt(n,101)'", "dawn.mp4")
    assert "differs" in on_npu(faked, npu_model(), clip, SIMULATOR_RGA_SWAPS=1)
    assert noted("download") < 20


def test_with_old_libraries_frames_come_to_the_host(faked, monkeypatch):
    use_simulators(monkeypatch, "old")
    assert "warning" not in on_npu(faked, npu_model(), video(frames=3, size=SIZE))
    assert "improcess" not in logged()
    assert "without RGA" in inferry("devices").stdout


def test_frames_that_are_kept_do_not_starve_the_decoder(faked):
    # A batch holds more frames than the decoder has buffers.
    model, clip = npu_model(batch=12), video(frames=24, size=SIZE)
    on_npu(faked, model, clip, "--batch-wait", 600, FAKE_BUFFERS=9)
    assert noted("download") >= 12
    assert "improcess" in logged()


def test_sinks_and_plugins_get_the_pixels(faked):
    model, clip = npu_model(), video(frames=3, size=SIZE)
    inferry("run", "-m", model, clip, *RAW, "-o", "wanted.mp4")
    faked("run", "-m", model, clip, *RAW, "-o", "found.mp4")
    assert noted("download") == 4
    found, wanted = (
        Path(ffmpeg("-i", name, name + ".yuv")).read_bytes() for name in ("found.mp4", "wanted.mp4")
    )
    assert found == wanted

    command = ["run", "-m", model, clip, *RAW, "-p", build(LUMA_SINK, "luma.so")]
    wanted = inferry(*command).stdout
    assert len(set(wanted.split())) == 3
    assert faked(*command).stdout == wanted


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"FAKE_WRONG": 1}, "its first picture differs from software's"),
        ({"FAKE_FAIL_AT": 1}, "Input/output error"),
        ({"FAKE_FAIL_AT": 11}, "Input/output error"),
        ({"FAKE_FAIL_AT": 17}, "Input/output error"),
        ({"FAKE_FAIL_AT": 30}, "Input/output error"),
    ],
)
def test_a_decoder_that_fails_or_differs_loses_no_frame(faked, variables, cause):
    clip = ffmpeg("-i", video(frames=30), "-g", 10, "-bf", 2, "keys.mp4")
    command = ["run", "-m", colour_model(), clip, "--stats", "stats.json"]
    wanted = inferry(*command).stdout
    done = faked(*command, **variables)
    assert done.stdout == wanted
    assert done.stderr.count(f"in software, not by rkmpp: {cause}") == 1
    assert counters()[0]["decoder"] == "software"


@pytest.mark.parametrize(
    ("variables", "decoder"),
    [
        ({"FAKE_DECODER": "nvv4l2dec"}, "jetson"),
        ({"FAKE_DECODER": "nvmpi"}, "jetson"),
        ({"FAKE_DECODER": "vaapi", "FAKE_NODE": "/dev/dri/renderD129"}, "vaapi"),
        ({"FAKE_DECODER": "vaapi", "FAKE_NODE": "/dev/null", "INFERRY_VAAPI_DEVICE": "/dev/null"}, "vaapi"),
        (
            {
                "FAKE_DECODER": "vaapi",
                "FAKE_NODE": "/dev/dri/renderD129",
                "INFERRY_VAAPI_DEVICE": "/dev/null",
            },
            "software",
        ),
    ],
)
def test_files_find_the_hardware(faked, variables, decoder):
    command = ["run", "-m", colour_model(), video(frames=3), "--stats", "stats.json"]
    wanted = inferry(*command, "--decoder", "software").stdout
    assert faked(*command, **variables).stdout == wanted
    assert counters()[0]["decoder"] == decoder


def test_only_some_files_at_once_get_the_hardware(faked, fake_hardware):
    # Pipes stay open until all have given a result.
    stream = Path(ffmpeg("-i", video(frames=200), "clip.mkv")).read_bytes()
    pipes = [f"{number}.mkv" for number in range(6)]
    for pipe in pipes:
        os.mkfifo(pipe)
    env = os.environ | {"FAKE_DECODER": "rkmpp", "LD_PRELOAD": str(fake_hardware)}
    command = [INFERRY, "run", "-m", colour_model(), *pipes, "--stats", "stats.json"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        writers = [os.open(pipe, os.O_WRONLY) for pipe in pipes]
        for writer in writers:
            os.write(writer, stream)
        begun = set()
        while len(begun) < len(pipes):
            begun.add(json.loads(process.stdout.readline())["source"])
        for writer in writers:
            os.close(writer)
        process.communicate(timeout=120)
    assert sorted(source["decoder"] for source in counters()) == ["rkmpp"] * 4 + ["software"] * 2


def test_the_hardware_encodes_unless_its_trial_fails(faked):
    command = ["run", "-m", colour_model(), video(size=SIZE), "--decoder", "software", "-o"]
    inferry(*command, "wanted.mp4")
    wanted = np.fromfile(ffmpeg("-i", "wanted.mp4", "wanted.yuv"), np.uint8).astype(int)
    for variables, encoded, warnings in [
        ({}, 21, 0),
        ({"FAKE_WRONG": 1}, 1, 1),
        ({"INFERRY_ENCODER": "software"}, 0, 0),
    ]:
        log = faked(*command, "found.mp4", FAKE_ENCODER="h264_rkmpp", **variables).stderr
        assert (noted("encoded"), log.count("warning: video is not encoded by h264_rkmpp")) == (
            encoded,
            warnings,
        )
        assert frames_in("found.mp4") == 20
        assert np.abs(np.fromfile(ffmpeg("-i", "found.mp4", "found.yuv"), np.uint8) - wanted).mean() < 4
    assert "auto or software" in error_of(*command, "x.mp4", env=os.environ | {"INFERRY_ENCODER": "gpu"})


def outcomes(done):
    checks = [check for device in json.loads(done.stdout)["devices"] for check in device["checks"]]
    return {check["what"]: check["passed"] for check in checks if check["ran"]}


def test_one_command_reports_on_a_board_s_paths(faked):
    command = ["devices", "--test", "--json", "-m", npu_model()]
    whole_way = "net.rknn: takes a decoder's frames without a copy"
    found = outcomes(faked(*command, FAKE_ENCODER="h264_rkmpp"))
    assert {
        whole_way,
        "encoding by h264_rkmpp",
        "decoding by rkmpp",
        "a video is written and read back",
    } <= set(found)

    found = outcomes(faked(*command, "-r", "rknn:npu", status=1, SIMULATOR_RGA_SWAPS=1))
    assert [what for what, passed in found.items() if not passed] == [whole_way]
    found = outcomes(faked("devices", "--test", "--json", status=1, FAKE_ENCODER="h264_rkmpp", FAKE_WRONG=1))
    assert [what for what, passed in found.items() if not passed] == [
        "encoding by h264_rkmpp",
        "decoding by rkmpp",
    ]


def test_on_nvidia_the_host_copies_nothing(faked, monkeypatch, fake_hardware):
    use_nvidia(monkeypatch)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{STAND_INS}:{fake_hardware.parent}")
    model, clip = blocks_model(), video(frames=10, size=SIZE)
    options = [clip, "--std", "255,255,255"]
    wanted = run(model, *options, *RAW, "-r", "onnxruntime")
    options += STRICTLY
    done = faked("run", "-m", model, *options, *RAW, "--stats", "stats.json", FAKE_DECODER="nvdec")
    assert_same_pictures(lines_of(done.stdout), wanted)
    assert (counters()[0]["decoder"], noted("download")) == ("nvdec", 2)
    assert copied_bytes(faked, model, *options, FAKE_DECODER="nvdec") == 0
    assert copied_bytes(faked, model, *options, "--decoder", "software") == FRAME_BYTES

    found = outcomes(faked("devices", "--test", "--json", "-r", "tensorrt:gpu", FAKE_DECODER="nvdec"))
    assert found["a picture's model: prepares pictures from the host"]
    assert found["a picture's model: takes a decoder's frames without a copy"]
