import json
import os
import pty
import resource
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import (
    INFERRY,
    colour_model,
    counters,
    each_runtime,
    error_of,
    ffmpeg,
    fixed_model,
    frames_in,
    inferry,
    lines_of,
    picture,
    run,
    save_model,
    values_of,
    video,
)


def sources_of(results):
    return [result["source"] for result in results]


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    shown = b""
    with (
        subprocess.Popen([INFERRY, *map(str, arguments)], stdout=theirs, stderr=theirs),
        os.fdopen(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        try:
            while chunk := screen.read(4096):
                shown += chunk
        except OSError:  # This is how a terminal ends.
            pass
    return shown.decode()


def test_folders_globs_and_lists():
    model = colour_model()
    files = [picture(name) for name in ("in [1]/a.JPG", "in [1]/b, c.png", "in [1]/deep/d.png")]
    Path("in [1]/notes.md").write_text("not a picture")
    Path("in [1]/._a.JPG").write_text("left by macOS")
    Path("in [1]/list.txt").write_bytes(b'\xef\xbb\xbf# comment\r\ndeep/d.png\r\n\r\n"a.JPG"\r\n')
    assert sources_of(run(model, "in [1]")) == files[:2]
    assert sources_of(run(model, "in [1]/**/*.png")) == files[1:]
    assert sources_of(run(model, "in [1]/list.txt")) == [files[2], files[0]]
    assert sources_of(run(model, "in [1]", "--max-frames", 1)) == files[:1]
    assert "no file matches" in error_of("run", "-m", model, "*.gif")


def test_standard_input_may_be_a_picture_a_video_or_a_list():
    model = colour_model()
    assert len(run(model, "-", input=Path(picture()).read_bytes())) == 1
    assert len(run(model, "-", input=Path(video("clip.ts")).read_bytes())) == 20
    listed = run(model, "-", input=b"picture.png\nmissing.avi\n# comment\nclip.ts\n", status=1)
    assert sources_of(listed) == ["picture.png"] + ["clip.ts"] * 20


@pytest.mark.parametrize("batch", [1, 3, "N"])
def test_mixed_sources_each_keep_their_own_order_size_and_picture(batch):
    model = colour_model(batch=batch)
    colours = [
        picture(f"stills/{i}.png", tuple(255 * (i % 3 == c) for c in range(3)), (10 + i, 9)) for i in range(7)
    ]
    clips = {video("a.mp4", 30, "64x48"): (30, 64, 25), video("b.mkv", 11, "34x50", 10): (11, 34, 10)}
    results = run(model, "stills", *clips, "--workers", 3, "--batch", 3, "--stats", "stats.json")
    assert [
        (r["source"], r["width"], r["classes"][0]["class"]) for r in results if r["source"] in colours
    ] == [(name, 10 + i, i % 3) for i, name in enumerate(colours)]
    for name, (count, width, rate) in clips.items():
        assert [(r["frame"], r["width"], r["time"]) for r in results if r["source"] == name] == [
            (i, width, pytest.approx(i / rate)) for i in range(count)
        ]
    assert [source["processed"] for source in counters()] == [7, 30, 11]


def test_more_videos_than_are_open_at_once():
    Path("many").mkdir()
    clip = Path(video(frames=3)).read_bytes()
    for i in range(80):
        Path(f"many/{i}.mp4").write_bytes(clip)
    assert len(run(colour_model(), "many")) == 240


def test_sound_comes_in_overlapping_windows():
    ramp = np.arange(1, 11, dtype=np.float32) / 16
    ramp.tofile("ramp.raw")
    ffmpeg("-f", "f32le", "-ar", 8000, "-i", "ramp.raw", "ramp.wav")
    model = save_model("g (float[1,6] x) => (float[1,6] y) { y = Identity(x) }")
    results = run(model, "ramp.wav", "--sample-rate", 8000, "--window", 6, "--hop", 4)
    assert [(16 * values_of(r)[0]).tolist() for r in results] == [
        [0, 0, 1, 2, 3, 4],
        [3, 4, 5, 6, 7, 8],
        [7, 8, 9, 10, 0, 0],
    ]
    assert results[2]["time"] == 0.001
    assert "--sample-rate" in error_of("run", "-m", model, "ramp.wav")


def test_one_bad_file_does_not_stop_the_others():
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8))
    for name in ("cut.jpg", "cut.png"):
        noise.save(name)
        Path(name).write_bytes(Path(name).read_bytes()[:5000])
    Path("cut.mp4").write_bytes(Path(video()).read_bytes()[:1000])
    Path("cut.npy").write_bytes(b"\x93NUMPY\x01")
    Path("empty.jpg").touch()
    Path("page.jpg").write_text("<html>Not found</html>")
    Path("noise.bin").write_bytes(bytes(range(256)))
    Path("nothing").mkdir()
    bad = [
        "missing.jpg",
        "missing.mp4",
        "cut.jpg",
        "cut.png",
        "cut.mp4",
        "cut.npy",
        "empty.jpg",
        "page.jpg",
        "noise.bin",
        "nothing",
    ]
    done = inferry(
        "run",
        "-q",
        "-m",
        colour_model(),
        picture("a.png"),
        *bad,
        picture("z.png"),
        "--stats",
        "stats.json",
        status=1,
    )
    assert sources_of(lines_of(done.stdout)) == ["a.png", "z.png"]
    assert sorted(line.split(": ")[2] for line in done.stderr.splitlines()) == sorted(bad)
    assert all("; " in line for line in done.stderr.splitlines()), "each names a cure"
    assert sum(source["failed"] for source in counters()) == len(bad)


def test_a_video_that_is_cut_short_gives_what_it_has_and_fails():
    ffmpeg("-i", video(frames=100, size="320x240"), "-c", "copy", "-movflags", "faststart", "cut.mp4")
    whole = Path("cut.mp4").read_bytes()
    Path("cut.mp4").write_bytes(whole[: len(whole) // 2])
    assert 10 < len(run(colour_model(), "cut.mp4", status=1)) < 100


def test_a_wrong_model_gets_its_cause_and_cure():
    whole = Path(colour_model()).read_bytes()
    with zipfile.ZipFile("best.pt", "w") as archive:
        archive.writestr("best/data.pkl", "")
    Path("cut.onnx").write_bytes(whole[: len(whole) // 2])
    Path("lfs.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    cures = {
        "best.pt": "yolo export model=best.pt format=onnx",
        "cut.onnx": "truncated",
        "lfs.onnx": "git lfs pull",
        "none.onnx": "check the path",
        picture(): "not a model",
    }
    for model, cure in cures.items():
        error = error_of("run", "-m", model, "picture.png")
        assert f"{model}: " in error
        assert cure in error


@pytest.mark.parametrize(
    "arguments",
    [
        ["run"],
        ["run", "-m", "model.onnx"],
        ["run", "--nope"],
        ["nope"],
        ["run", "-m", "model.onnx", "picture.png", "-o", "x.xyz"],
        ["run", "-m", "model.onnx", "picture.png", "--conf", "high"],
    ],
)
def test_wrong_usage_exits_with_2(arguments):
    colour_model()
    picture()
    error_of(*arguments, status=2)


def test_fallback_is_announced_and_strict_refuses_it():
    done = inferry("run", "-m", colour_model(), picture(), "-r", "rknn")
    assert "cannot use rknn" in done.stderr
    assert f"falling back to {lines_of(done.stdout)[0]['runtime']}" in done.stderr
    assert "[rknn]" in error_of("run", "-m", "model.onnx", "picture.png", "-r", "rknn", "--strict")


def test_devices_and_help():
    runtimes = json.loads(inferry("devices", "--json").stdout)["runtimes"]
    assert any(runtime["usable"] for runtime in runtimes)
    assert all(runtime["version"] if runtime["usable"] else runtime["problem"] for runtime in runtimes)
    for command in ("run", "inspect", "devices", "build", "bench", "eval", "check-op", "new-plugin"):
        assert f"Examples:\n  inferry {command}" in inferry(command, "--help").stdout


def test_a_terminal_gets_a_table_and_a_progress_bar():
    shown = on_a_terminal(
        "run", "-m", colour_model(), video(frames=40), "--live", "--labels", "\x1b[2Jred,green,blue"
    )
    assert "label" in shown
    assert '"source"' not in shown
    assert "\x1b[2J" not in shown
    assert "frames/s" in shown
    assert " left" in shown


def test_no_progress_bar_gets_between_json_lines_on_a_terminal():
    shown = on_a_terminal("run", "-m", colour_model(), video(frames=40), "--live", "-o", "-")
    assert '"source"' in shown
    assert " left" not in shown


def test_boxes_and_labels_are_drawn():
    model = fixed_model({"y": np.float32([[[16, 32, 48, 56, 0.9, 0]]])})
    run(model, picture(colour=(255, 255, 255), size=(640, 640)), "-o", "out.png", "--labels", "person,other")
    drawn = np.asarray(Image.open("out.png").convert("RGB")).astype(int)
    assert drawn[450, 157:164].min() < 200, "the left side of the box"
    assert drawn[450, 200:440].min() == 255, "its inside"
    assert (drawn[285:320, 160:300].max(axis=2) < 90).sum() > 50, "dark letters above it"


def test_a_folder_gets_a_file_for_each_source_and_none_is_lost():
    run(
        colour_model(),
        picture("a/x.png"),
        picture("b/x.png"),
        picture("y.jpg"),
        video(size="66x50"),
        "-o",
        "out/",
        "-o",
        "one.jpg",
        "--max-frames",
        2,
    )
    assert sorted(path.name for path in Path("out").iterdir()) == ["clip.mp4", "x-2.png", "x.png", "y.jpg"]
    assert len(list(Path().glob("one*.jpg"))) == 5
    assert frames_in("out/clip.mp4") == 2


def test_inputs_and_old_results_are_never_overwritten_by_mistake():
    model, original = colour_model(), Path(picture("in/a.jpg")).read_bytes()
    for sink in ("in/a.jpg", "./in/../in/a.jpg", "in/", "in"):
        assert "overwritten" in error_of("run", "-m", model, "in", "-o", sink, status=2)
    assert Path("in/a.jpg").read_bytes() == original
    Path("old.jsonl").write_text("{}\n")
    error_of("run", "-m", "none.onnx", "in", "-o", "old.jsonl")
    assert Path("old.jsonl").read_text() == "{}\n"


@pytest.mark.parametrize("sink", ["out.jsonl", "out.mp4", "out.png"])
def test_a_full_disk_is_an_error(sink):
    clip = video(frames=100, size="320x240")
    error = error_of(
        "run",
        "-m",
        colour_model(),
        clip,
        "-o",
        sink,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
    )
    assert f"{sink}: " in error
    assert "free some space" in error
    if sink == "out.jsonl":
        assert 0 < len(lines_of(Path(sink).read_text())) < 100


def test_a_full_standard_output_is_an_error():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [INFERRY, "run", "-m", colour_model(), picture()], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 1
    assert "no space left" in done.stderr


def test_one_thread_budget_is_split_among_the_workers():
    def split(*arguments, **options):
        run(colour_model(), *arguments, "--stats", "stats.json", **options)
        stats = json.loads(Path("stats.json").read_text())
        return stats["workers"], stats["threads"]

    workers, threads = split(video())
    assert threads == 1
    assert split(picture()) == (1, workers)
    assert split("clip.mp4", "--threads", 1) == (1, 1)
    assert split("clip.mp4", preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])) == (
        1,
        1,
    )


def test_no_output_replaces_an_input_of_any_kind():
    model, clip = colour_model(), video()
    assert "overwritten" in error_of("run", "-m", model, picture(), "--stats", "picture.png", status=2)
    assert "overwritten" in error_of("run", "-m", model, clip, "--stats", model, status=2)
    assert "twice" in error_of("run", "-m", model, clip, "--stats", "o.jsonl", "-o", "o.jsonl", status=2)
    with Path(clip).open("rb") as file:
        assert "overwritten" in error_of("run", "-m", model, "-", "-o", clip, stdin=file, status=2)
    original = Path(picture("b.png", (0, 0, 0))).read_bytes()
    assert "overwritten" in error_of(
        "run", "-m", model, "-", "-o", "b.png", input=b"picture.png\nb.png\n", status=2
    )
    assert Path("b.png").read_bytes() == original


@pytest.mark.parametrize("sources", [["-"], ["list:-"], ["day1/x.png", "-"]])
def test_no_output_replaces_what_a_piped_list_names_later(sources):
    names = [picture("day1/x.png")] * 50 + [picture("day2/x.png", (0, 0, 0))]
    original = Path("day2/x.png").read_bytes()
    piped = {"input": "\n".join(names).encode()}
    command = ["run", "-m", colour_model(), *sources, "-o"]
    assert "overwritten" in error_of(*command, "day2/x.png", **piped, status=2)
    assert "overwritten" in error_of(*command, "day2/x.png", "--overwrite", **piped)
    assert inferry(*command, "day2/", **piped).stderr.count("so it is kept") == 1
    assert Path("day2/x.png").read_bytes() == original
    assert len(list(Path("day2").iterdir())) == len(names) + len(sources)


@pytest.mark.parametrize("name", ["x.jpg", "x.png", "x.tif", "x.webp"])
def test_a_picture_is_upright_and_the_same_from_a_pipe(name):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (40, 20), (9, 99, 199)).save(name, exif=exif, dpi=(72, 144))
    (direct,) = run(colour_model(), name)
    assert (direct["width"], direct["height"]) == (20, 40)
    assert run("model.onnx", "-", input=Path(name).read_bytes()) == [{**direct, "source": "-"}]


def test_a_picture_under_a_tensors_name_is_a_picture():
    Path("x.npy").write_bytes(Path(picture()).read_bytes())
    plain, misnamed = run(colour_model(), "picture.png", "x.npy")
    assert misnamed == {**plain, "source": "x.npy"}


def test_what_cannot_be_read_is_not_called_blank_whole_or_damaged():
    colour_model()
    assert "faststart" in error_of(
        "run", "-m", "model.onnx", "-", input=Path(video(frames=200, size="320x240")).read_bytes()
    )
    sound = Path(ffmpeg("-f", "lavfi", "-i", "sine=duration=1", "cut.wav"))
    sound.write_bytes(sound.read_bytes()[:40000])
    model = save_model("g (float[1,N] x) => (float[1,1] y) { y = ReduceMax(x) }")
    assert "truncated" in error_of("run", "-m", model, sound, "--sample-rate", 8000, "--window", 800)


def test_fps_allows_for_times_in_milliseconds():
    frames = [result["frame"] for result in run(colour_model(), video("clip.mkv", 30, rate=30), "--fps", 15)]
    assert frames == list(range(0, 30, 2))


def test_an_axis_that_only_looks_like_the_batch_is_not_split():
    model = save_model("g (float[N,3] x) => (float[3,N] y) { y = Transpose(x) }")
    for i in range(3):
        np.save(f"{i}.npy", np.float32([[i, i, i]]))
    results = run(model, ".", "--batch", 3, "--batch-wait", 1, "--workers", 1)
    assert [result["outputs"]["y"]["data"] for result in results] == [[i] * 3 for i in range(3)]


@each_runtime
def test_64_bit_values_are_never_narrowed_silently(runtime):
    np.save("x.npy", np.int64([2**40]))
    (result,) = run(save_model("g (int64[1] x) => (int64[1] y) { y = Add(x, x) }"), "x.npy", "-r", runtime)
    assert result["outputs"]["y"]["data"] == [2**41]
