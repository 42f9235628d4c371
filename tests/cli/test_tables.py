"""What people are shown of each field, and what the analytics make of it."""

import math
from pathlib import Path

import pytest

from field_models import GRAPHS, bar_model, model_for, small_photos
from helpers import error_of, inferry, picture, run, video
from test_sources_and_sinks import on_a_terminal

PICTURE = "photos/0.bmp"


def shown_and_told(model, *arguments):
    small_photos(1)
    shown = on_a_terminal("run", "-q", "-m", model, PICTURE, *arguments)
    return [" ".join(line.split()) for line in shown.splitlines()[1:]], run(model, PICTURE, *arguments)[0]


def test_an_embedding_shows_its_start():
    rows, result = shown_and_told(model_for("embed"))
    start = " ".join(f"{value:.3g}" for value in result["embedding"][:8])
    assert rows == [f"embedding of 32 {start} ... (-o - prints them all)"]


def test_segments_show_their_shares():
    rows, result = shown_and_told(model_for("semantic"))
    assert [row.split()[0] for row in rows] == ["label", *(one["label"] for one in result["segments"])]
    assert sum(float(row.split()[1].rstrip("%")) for row in rows[1:]) == pytest.approx(100, abs=0.3)


def test_a_map_shows_its_size_and_range():
    rows, result = shown_and_told(model_for("depth"))
    assert rows[0].startswith("map {width}x{height} from {min:.4g} to {max:.4g}".format(**result["map"]))


def test_an_oriented_box_shows_its_angle_and_what_followers_made_of_it():
    followers = [word for task in ("embed", "text", "depth") for word in ("--then", model_for(task))]
    rows, result = shown_and_told(bar_model(math.radians(30)), *followers)
    line = result["detections"][0]["then"][1]
    assert rows[0].endswith("y2 degrees")
    assert " 30.0 embedding of 32 map " in rows[1]
    assert rows[1].endswith(f'"{line["text"]}" {line["score"]:.2f}')


def test_a_line_cannot_steer_the_terminal():
    model = model_for("text")
    recipe = Path("text.toml").read_text()
    hostile = 'labels = ["\\u001b[2Ja", "\\u009b2Jb", "\\u0007c", "\\u009dd", "\\u001bé"]'
    Path("text.toml").write_text(recipe[: recipe.index("labels")] + hostile)
    rows, result = shown_and_told(model)
    assert {"\x1b", "\x9b"} <= set(result["text"])
    cleaned = "".join(letter if letter.isprintable() else " " for letter in result["text"])
    assert rows == [" ".join(f'"{cleaned}" {result["score"]:.2f}'.split())]


@pytest.mark.parametrize("task", GRAPHS)
def test_a_task_without_objects_is_described_and_refused_by_the_analytics(task):
    model = model_for(task)
    member = {"embed": "embedding", "semantic": "segments", "text": "text"}.get(task, "map")
    assert f"A result has\n  {member}" in inferry("inspect", model).stdout
    for flags in (["--track"], ["--events"], ["--roi", "0,0,0.5,0.5"]):
        assert "need a model that gives boxes" in error_of("run", "-m", model, picture(), *flags, status=2)


def test_tracks_and_events_keep_the_angle_and_corners():
    model, clip = bar_model(0.5), video(frames=4)
    (plain,) = run(model, clip)[-1]["detections"]
    assert len(plain["corners"]) == 4
    assert run(model, clip, "--track", "--roi", "0.4,0.4,0.6,0.6")[-1]["detections"] == [plain | {"track": 1}]
    events = run(model, clip, "--events", "--appear-after", 0)
    assert [event["detections"] for event in events] == [[plain | {"track": 1}]] * 2
