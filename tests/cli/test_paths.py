"""Any name is a plain file's, and no output takes the place of an input or of another output."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image

from helpers import (
    RUNTIMES,
    colour_model,
    counters,
    error_of,
    frames_in,
    inferry,
    lines_of,
    picture,
    run,
    save_model,
    video,
)

NOT_UTF8 = os.fsdecode(b"caf\xe9 \xff")
NAMES = [
    "a b",
    "猫と犬",
    "%d %05d",
    "a:b",
    "http:x",
    "list:x",
    "file:x",
    "u:p@h",
    "[1]",
    "*?",
    "-x",
    NOT_UTF8,
]
RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)


def in_json(name):
    return os.fsencode(name).decode(errors="replace")


def sources_of(results):
    return [result["source"] for result in results]


def colour_of(path):
    with Image.open(path) as image:
        return image.convert("RGB").getpixel((image.width - 1, image.height - 1))


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_sources_of_any_name_are_read_by_every_route(locale, monkeypatch):
    monkeypatch.setenv("LC_ALL", locale)
    model, clip = colour_model(), video(frames=2)
    stills = [picture(f"{name}.png") for name in [*NAMES, " edge", "#1"]]
    clips = [shutil.copy(clip, f"{name}.mp4") for name in NAMES]
    Path(clip).unlink()
    Path("all.txt").write_bytes(b"\n".join(map(os.fsencode, stills + clips)))
    wanted = sorted(map(in_json, stills + 2 * clips))
    assert sorted(sources_of(run(model, stills[0], "--", *stills[1:], *clips))) == wanted
    assert sorted(sources_of(run(model, "all.txt"))) == wanted
    assert sorted(sources_of(run(model, "-", input=Path("all.txt").read_bytes()))) == wanted
    assert sorted(sources_of(run(model, "*.[pm][np][g4]"))) == wanted
    assert sorted(source[2:] for source in sources_of(run(model, "."))) == wanted
    assert sources_of(run(model, "[猫犬]?犬.png")) == ["猫と犬.png"]


def test_folders_of_any_name_are_read():
    folders = [*NAMES, "[a,b]", "++", "%%", "{}", "eval", "rtsp:cats"]
    stills = [picture(f"{name}/x.png") for name in folders]
    plain = [name for name in folders if not name.startswith("-")]
    assert sorted(sources_of(run(colour_model(), *plain, "--", "-x"))) == sorted(map(in_json, stills))
    assert sources_of(run("model.onnx", "u:p@h/*.png")) == ["u:p@h/x.png"]


def test_an_output_may_start_like_an_address():
    inferry("run", "-m", colour_model(), picture(colour=RED), "-o", "http:x.jsonl", "-o", "12:00@2x.png")
    assert len(lines_of(Path("http:x.jsonl").read_text())) == 1
    assert colour_of("12:00@2x.png") == RED


def test_a_source_that_is_taken_for_a_flag_gets_its_cure():
    assert "after --" in error_of("run", "-m", colour_model(), picture("-x.png"), status=2)


def test_a_file_called_dash_is_not_standard_input():
    Path(picture("in.png")).rename("-")
    Path("list.txt").write_text("-\n")
    for source in ("list.txt", "[-]"):
        assert sources_of(run(colour_model(), source, input=b"")) == ["./-"]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_models_labels_outputs_and_the_cache_may_have_any_name(runtime, monkeypatch):
    name = "-" + " ".join(NAMES)
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("INFERRY_CACHE_DIR", f"{name} cache")
    Path(name).mkdir()
    stem = f"{name}/{name}"
    model = Path(colour_model()).rename(f"{stem}.onnx")
    Path(f"{stem}.txt").write_text("r\ng\nb\n")
    Path(f"{stem}.toml").write_text('color = "bgr"\n')
    source = shutil.copy(picture(colour=RED), f"{name}.png")
    given = [f"--model={model}", f"--labels={stem}.txt", "-r", runtime]
    sinks = [f"--output=./{stem}{end}" for end in (".jsonl", ".png", ".mp4", "/")]
    inferry("run", *given, *sinks, f"--stats={stem}.json", "--", source)
    assert lines_of(Path(f"{stem}.jsonl").read_text())[0]["classes"][0]["label"] == "b"
    assert counters(f"{stem}.json")[0]["source"] == in_json(source)
    assert colour_of(f"{stem}.png") == colour_of(next(Path(stem).iterdir())) == RED
    assert frames_in(shutil.copy(f"{stem}.mp4", "plain.mp4")) == 1
    assert "took from the cache" in inferry("run", "-v", *given, "picture.png").stderr

    inferry("build", *given, f"--output={stem}.ferry")
    assert run(f"./{stem}.ferry", "picture.png")[0]["classes"][0]["label"] == "b"
    for command in (
        ["inspect", "--", model],
        ["bench", *given, "--seconds", 0.01, "--", source],
        ["verify", *given, f"--save={stem}.reference", "--", source],
    ):
        assert json.loads(inferry(command[0], "--json", *command[1:]).stdout)


def test_a_folder_tells_what_it_passes_over():
    picture("in/a.png")
    picture("in/.thumbnail.png")
    picture("in/folder.png/deep.png")
    shutil.copy("in/a.png", "in/b.dat")
    Path("in/notes.txt").write_text("no list")
    os.mkfifo("in/pipe.png")
    done = inferry("run", "-m", colour_model(), "in")
    assert sources_of(lines_of(done.stdout)) == ["in/a.png"]
    assert "2 of its 3 files for their extension, such as b.dat" in done.stderr
    assert sources_of(run("model.onnx", "in/*.dat")) == ["in/b.dat"]
    assert inferry("bench", "-m", "model.onnx", "in", "--seconds", 0.2).stderr.count("passing over") == 1


@pytest.mark.parametrize(
    "line",
    [
        "rtsp://admin:hunter2@127.0.0.1/live",
        "admin:hunter2@127.0.0.1/live",
        "127.0.0.1/x?user=admin&pwd=hunter2",
        "gate rtsp://admin:hunter2@127.0.0.1/live",
    ],
)
def test_an_address_in_a_list_is_refused_and_not_repeated(line):
    Path("list.txt").write_text(f"{picture()}\n{line}\npicture.png\n")
    for source, name in (("list.txt", "list.txt"), ("-", "stdin")):
        arguments = ["run", "-m", colour_model(), source, "--stats", "stats.json"]
        done = inferry(*arguments, input=Path("list.txt").read_bytes(), status=1)
        assert len(lines_of(done.stdout)) == 2
        assert f"{name}:2: it is no file" in done.stderr
        assert "hunter2" not in done.stderr + Path("stats.json").read_text()


@pytest.mark.parametrize(
    "address", ["ftp://127.0.0.1/hunter2", "rtsp://127.0.0.1/hunter2/${UNSET}", "127.0.0.1/hunter2"]
)
def test_a_malformed_address_from_a_variable_goes_by_its_name(address, monkeypatch):
    monkeypatch.setenv("CAM", address)
    Path("run.toml").write_text('[[source]]\nurl = "${CAM}"\n')
    error = error_of("run", "-m", colour_model(), "--config", "run.toml", status=2)
    assert "CAM" in error
    assert "hunter2" not in error


def test_sources_with_one_base_name_each_get_a_file():
    sources = [picture("a/x.png", RED), picture("b/x.png", GREEN), picture("c/x-2.png", BLUE)]
    clips = [video("a/v.mp4", 2), video("b/v.mkv", 3)]
    run(colour_model(), *sources, *clips, "-o", "out/", "--stats", "out/x-2.png")
    assert len(counters("out/x-2.png")) == 5
    assert [colour_of(f"out/{name}.png") for name in ("x", "x-3", "x-2-2")] == [RED, GREEN, BLUE]
    assert sorted(map(frames_in, Path("out").glob("*.mp4"))) == [2, 3]


def test_names_that_differ_only_in_case_would_each_get_a_file_on_a_memory_card():
    run(
        colour_model(),
        picture("a/IMG_1.png", RED),
        picture("b/img_1.png", GREEN),
        "-o",
        "out/",
        "--workers",
        1,
    )
    saved = sorted(Path("out").iterdir())
    assert sorted(path.name.lower() for path in saved) == ["img_1-2.png", "img_1.png"]
    assert list(map(colour_of, saved)) == [RED, GREEN]


def test_a_numbered_output_steps_around_an_input():
    run(colour_model(), picture("a.png", RED), picture("x-2.png", GREEN), "-o", "x.png")
    assert [colour_of(name) for name in ("x.png", "x-3.png")] == [RED, GREEN]
    with Image.open("x-2.png") as kept:
        assert kept.getcolors() == [(64 * 64, GREEN)]


@pytest.fixture
def site():
    """A run that reads a file of each kind."""
    graph = """g (float[1,3,8,8] x) => (float[1,3] y) {
        mean = ReduceMean<axes = [2, 3], keepdims = 0>(x)
        y = MatMul(mean, w) }"""
    model = onnx.load(save_model(graph))
    model.graph.initializer.append(numpy_helper.from_array(np.eye(3, dtype=np.float32), "w"))
    onnx.save(model, "model.onnx", save_as_external_data=True, location="weights.data", size_threshold=0)
    texts = {
        "model.toml": 'labels = "labels.txt"',
        "labels.txt": "r\ng\nb",
        "list.txt": f"{picture()}\n{video(frames=2)}",
        "run.toml": 'model = "model.onnx"\nsource = "list.txt"',
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    return {
        name: Path(name).read_bytes()
        for name in [*texts, "model.onnx", "weights.data", "picture.png", "clip.mp4"]
    }


def test_no_input_is_overwritten_under_any_name(site):
    for name in site:
        Path("soft.jsonl").symlink_to(name)
        Path("hard.mp4").hardlink_to(name)
        for output in (["--stats", f"new/../{name}"], ["-o", "soft.jsonl"], ["-o", "hard.mp4"]):
            assert "is an input" in error_of("run", "--config", "run.toml", *output, status=2)
        Path("soft.jsonl").unlink()
        Path("hard.mp4").unlink()
    assert "overwritten" in error_of(
        "run", "-m", "model.onnx", "-", "--stats", "picture.png", input=b"picture.png\n", status=2
    )
    Path("net.ferry").symlink_to("weights.data")
    assert "overwritten" in error_of("build", "-m", "model.onnx", "-o", "net.ferry", status=2)
    assert {name: Path(name).read_bytes() for name in site} == site


def test_a_folder_of_links_and_the_folder_behind_it_are_both_inputs():
    picture("store/a.png")
    Path("links").mkdir()
    Path("links/a.png").symlink_to("../store/a.png")
    Path("alias").symlink_to("store")
    for folder in ("links/", "store/", "alias/"):
        assert "holds inputs" in error_of("run", "-m", colour_model(), "links", "-o", folder, status=2)


def test_two_outputs_never_share_a_file():
    model, source = colour_model(), picture()
    Path("early.jsonl").symlink_to("later.jsonl")
    Path("old.jsonl").write_text("{}\n")
    Path("twin.jsonl").hardlink_to("old.jsonl")
    for outputs in (
        ["-o", "early.jsonl", "-o", "later.jsonl"],
        ["-o", "old.jsonl", "-o", "twin.jsonl"],
        ["-o", "x.png", "--stats", "./x.png"],
        ["-o", "-", "-o", "-"],
    ):
        assert "twice" in error_of("run", "-m", model, source, *outputs, status=2)
    assert Path("old.jsonl").read_text() == "{}\n"
    inferry("run", "-m", model, source, "-o", "/dev/null", "--stats", "/dev/null")


def test_a_dash_is_no_file_for_the_counters():
    assert "/dev/stderr" in error_of("run", "-m", colour_model(), picture(), "--stats", "-", status=2)
    assert not Path("-").exists()
