"""Lines and zones: their rules, options, events and pictures."""

import json
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import INFERRY, colour_model, counters, error_of, ffmpeg, inferry, picture, run
from scripted import reading_model, scripted_video, standing_at, together, walk
from servers import footage, spot_model

MIDDLE = ["--line", "door=0.3,0.5,0.7,0.5"]
YARD = ["--zone", "yard=0.3,0.3,0.7,0.7"]
NOBODY = [[]]


def watch(frames, *options, rate=25):
    """The events of lines and zones, and the source's counters."""
    clip = scripted_video(frames, rate=rate)
    events = run(reading_model(), clip, *options, "--events", "--stats", "stats.json")
    return [event for event in events if event["event"] not in ("appeared", "gone")], counters()[0]


def jitter(x, y, frames=50, by=(0, 0.02)):
    return [[standing_at(x + by[0] * (-1) ** i, y + by[1] * (-1) ** i)] for i in range(frames)]


DOWN_TO_IT, ON_DOWN = walk((0.5, 0.25), (0.5, 0.48)), walk((0.5, 0.52), (0.5, 0.8))
PASSAGES = {
    "down": (walk((0.5, 0.25), (0.5, 0.8)), ["in"]),
    "there and back": (walk((0.5, 0.8), (0.5, 0.25), (0.6, 0.8)), ["out", "in"]),
    "jitter, then on": (DOWN_TO_IT + jitter(0.5, 0.5) + ON_DOWN, ["in"]),
    "jitter, then lost": (DOWN_TO_IT + jitter(0.5, 0.5) + NOBODY * 100, ["in"]),
    "jitter, then back": (DOWN_TO_IT + jitter(0.5, 0.5) + DOWN_TO_IT[::-1], []),
    "parked on it": (jitter(0.5, 0.5), []),
    "beyond its end": (walk((0.75, 0.25), (0.75, 0.8)), []),
    "around its end": (walk((0.5, 0.3), (0.8, 0.4), (0.8, 0.6), (0.5, 0.8)), []),
    "around, then through": (walk((0.8, 0.3), (0.8, 0.7), (0.5, 0.7), (0.5, 0.3)), ["out"]),
    "around, then along": (walk((0.8, 0.3), (0.8, 0.51), (0.5, 0.51)) + jitter(0.5, 0.5) + ON_DOWN, []),
    "hidden on it": (
        [[] if 20 < i < 35 else seen for i, seen in enumerate(walk((0.5, 0.25), (0.5, 0.8), frames=60))],
        ["in"],
    ),
}


@pytest.mark.parametrize("name", PASSAGES)
def test_what_counts_as_a_crossing(name):
    frames, directions = PASSAGES[name]
    events, source = watch(frames, *MIDDLE)
    assert [(each["event"], each["line"], each["direction"]) for each in events] == [
        ("crossed", "door", direction) for direction in directions
    ]
    assert source["lines"] == {"door": {"in": directions.count("in"), "out": directions.count("out")}}


def test_a_lines_direction_part_and_classes():
    # The person's foot passes 0.5, and its centre does not.
    person, car = walk((0.4, 0.3), (0.4, 0.58)), walk((0.6, 0.25), (0.6, 0.9), class_id=1)
    lines = {
        "foot": "0,0.5,1,0.5",
        "reversed": "1,0.5,0,0.5",
        "centre": "0,0.5,1,0.5",
        "centre.count_by": "center",
        "v1.people": "0,0.5,1,0.5",
        "v1.people.classes": "person,dog",
        "edge": "0,0.87,1,0.87",
    }
    flags = [word for name, value in lines.items() for word in ("--line", f"{name}={value}")]
    counted = {
        name: (each["in"], each["out"])
        for name, each in watch(together(person, car), *flags)[1]["lines"].items()
    }
    assert counted == {
        "foot": (2, 0),
        "reversed": (0, 2),
        "centre": (1, 0),
        "v1.people": (1, 0),
        "edge": (1, 0),
    }
    cars = watch(together(person, car), *MIDDLE, "--count-classes", "car", "--count-by", "top")[0]
    assert [event["label"] for event in cars] == ["car"]


def test_an_object_counts_as_what_it_was_taken_for_most():
    frames = walk((0.5, 0.25), (0.5, 0.8), frames=100, class_id=1)
    frames[40:60] = [[(*box[:5], 2)] for (box,) in frames[40:60]]
    (event,) = watch(frames, *MIDDLE, "--count-classes", "car")[0]
    assert (event["label"], event["detections"][0]["class"]) == ("car", 1)


def test_without_events_there_are_results_with_tracks_and_a_summary():
    clip = scripted_video(PASSAGES["down"][0])
    done = inferry("run", "-m", reading_model(), clip, *MIDDLE, *YARD)
    assert [json.loads(line)["detections"][0]["track"] for line in done.stdout.splitlines()] == [1] * 25
    assert "scene.mkv: line door: 1 in, 0 out\n" in done.stderr
    assert "scene.mkv: zone yard: 1 entered, 0 now\n" in done.stderr
    assert "door" not in inferry("run", "-q", "-m", "reader.onnx", clip, *MIDDLE).stderr


def test_a_terminal_gets_a_sentence_for_each_event():
    screen, terminal = pty.openpty()
    command = [INFERRY, "run", "-m", reading_model(), scripted_video(PASSAGES["down"][0]), *MIDDLE, *YARD]
    subprocess.run([*command, "--events"], stdout=terminal, check=True, timeout=300)
    shown = os.read(screen, 4096).decode()
    os.close(screen), os.close(terminal)
    for words in ("person #1 crossed door, in", "person #1 entered yard, 1 there", "left yard after 0.7 s"):
        assert words in shown


def test_a_stay_has_its_dwell_and_is_told_once_when_it_is_too_long():
    frames = walk((0.1, 0.5), (0.5, 0.5), (0.5, 0.5), (0.5, 0.5), (0.9, 0.5), frames=25)
    frames[40:55] = NOBODY * 15
    events, source = watch(frames, *YARD, "--max-dwell", 2)
    entered, overstayed, left = events
    assert [(each["event"], each["zone"], each["occupancy"]) for each in events] == [
        ("entered", "yard", 1),
        ("overstayed", "yard", 1),
        ("left", "yard", 0),
    ]
    assert entered["id"] == overstayed["id"] == left["id"]
    assert (left["first_seen"], left["last_seen"], left["dwell"], overstayed["dwell"]) == (
        0.52,
        3.48,
        2.96,
        2.04,
    )
    assert "dwell" not in entered
    assert source["zones"] == {"yard": {"entered": 1, "now": 0}}


INTO_IT, AT_THE_EDGE = walk((0.1, 0.5), (0.5, 0.5), (0.3, 0.5)), jitter(0.3, 0.5, 100, (0.008, 0))
OUT, IN = ([[standing_at(x, 0.5)]] for x in (0.293, 0.307))
VISITS = {
    "jitter at the edge": (AT_THE_EDGE, 0),
    "inside, then at the edge": (INTO_IT + AT_THE_EDGE, 1),
    "drifting at the edge": (INTO_IT + (OUT * 80 + IN * 20) * 2, 1),
    "resting just inside": (IN * 25, 1),
    "twice": (walk((0.1, 0.5), (0.5, 0.5), (0.1, 0.5), (0.5, 0.5), (0.1, 0.5)), 2),
    "two stray boxes": ([[standing_at(0.5, 0.5)]] * 2 + NOBODY * 20, 0),
    "through it before it has appeared": (walk((0.5, 0.5), (0.75, 0.5), (0.9, 0.5), frames=8), 1),
    "lost, and another comes": (INTO_IT[:30] + NOBODY * 80 + INTO_IT, 2),
}


@pytest.mark.parametrize("name", VISITS)
def test_what_counts_as_a_stay(name):
    frames, stays = VISITS[name]
    events, source = watch(frames, *YARD)
    assert [event["event"] for event in events] == ["entered", "left"] * stays
    assert source["zones"]["yard"]["entered"] == stays


def test_zones_at_the_border_narrow_ones_and_polygons():
    zones = {
        "near": "0,0.9,1,1",
        "strip": "0,0.5,1,0.54",
        "corner": "0,0,1,0,0,1",
        "notch": "0.6,0,1,0,1,1,0.9,0.1",
    }
    flags = [word for name, value in zones.items() for word in ("--zone", f"{name}={value}")]
    source = watch(walk((0.5, 0.25), (0.5, 1.1), frames=50), *flags)[1]
    assert source["zones"] == {
        "near": {"entered": 1, "now": 1},  # The video ends while it is there.
        "strip": {"entered": 1, "now": 0},
        "corner": {"entered": 1, "now": 0},
        "notch": {"entered": 0, "now": 0},
    }


def test_too_many_are_told_once_and_not_for_one_who_has_just_gone():
    def stands(x, start, end):
        return NOBODY * start + [[standing_at(x, 0.6)]] * (end - start)

    scene = together(
        stands(0.35, 0, 20), stands(0.45, 25, 200), stands(0.55, 110, 200), stands(0.65, 140, 200)
    )
    (crowded,) = [
        event for event in watch(scene, *YARD, "--max-occupancy", 1)[0] if event["event"] == "crowded"
    ]
    assert (crowded["time"], crowded["occupancy"]) == (4.92, 2)
    assert [found["track"] for found in crowded["detections"]] == [3, 2]


RUN_FILE = """
model = "reader.onnx"
line.all = [0, 0.5, 1, 0.5]

[[source]]
name = "keys"
path = "scene.mkv"
line.cars = {points = [[0, 0.5], [1, 0.5]], classes = ["car"]}
zone."the yard" = [[0, 0.4], [1, 0.4], [1, 0.7], [0, 0.7]]

[[source]]
name = "tables"
path = "scene.mkv"
count_classes = "person"
zones = ["a=0,0.4,1,0.7", "a.classes=dog"]

[[source.lines]]
name = "up"
points = "1,0.5,0,0.5"
"""


def test_each_source_of_a_run_file_has_its_own_and_flags_add_or_move_one():
    reading_model()
    scripted_video(together(walk((0.3, 0.25), (0.3, 0.9)), walk((0.7, 0.25), (0.7, 0.9), class_id=1)))
    Path("run.toml").write_text(RUN_FILE)
    inferry("run", "--config", "run.toml", "--stats", "stats.json")
    keys, tables = counters()
    assert keys["lines"] == {"all": {"in": 2, "out": 0}, "cars": {"in": 1, "out": 0}}
    assert keys["zones"] == {"the yard": {"entered": 2, "now": 0}}
    assert tables["lines"] == {"all": {"in": 1, "out": 0}, "up": {"in": 0, "out": 1}}
    assert tables["zones"] == {"a": {"entered": 0, "now": 0}}
    inferry("run", "--config", "run.toml", "--line", "cars=1,0.5,0,0.5", "--stats", "stats.json")
    assert counters()[0]["lines"]["cars"] == {"in": 0, "out": 1}


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ("--line 0,0,1,1", "expected NAME=VALUE"),
        ("--line a=0,0,1", "line a: expected X1,Y1,X2,Y2"),
        ("--line a=0,0,1,1,0,1", "X1,Y1,X2,Y2"),
        ("--line a=0,nan,1,1", "a number"),
        ("--line a=0,216,768,216", 'line "a" takes fractions'),
        ("--line a=0.5,0.5,0.5,0.5", "two different points"),
        ("--line a=0,0,1,1 --line a=1,0,0,1", "its own name"),
        ("--line a=0,0,1,1 --line a.max_dwell=3", "no such key"),
        ("--line a\nb=0,0,1,1", "needs a name"),
        ("--zone a=0,0.5,1,0.5", 'zone "a" encloses nothing'),
        ("--zone a.classes=car", "encloses nothing"),
        ("--zone a=0,0,1,1 --count-classes persn", '"person"'),
        ("--zone a=0,0,1,1 --count-classes car --classes person", "none would be counted"),
        ("--count-by head", "foot, center, top"),
    ],
)
def test_wrong_lines_and_zones_are_told_before_anything_is_read(options, cure):
    assert cure in error_of("run", "-m", reading_model(), picture(), *options.split(" "), status=2)


def test_a_classifier_cannot_count():
    assert "gives boxes" in error_of("run", "-m", colour_model(), picture(), *MIDDLE, status=2)


def test_pictures_show_lines_and_trails_and_each_event_has_its_own():
    clip = footage("down.mp4", lambda frame: [(0, 0.9, 0.6, frame / 70)], 50, size=256)
    marks = ["--line", "door=0,0.6,1,0.6", "--zone", "yard=0.5,0.7,1,1"]
    events = run(spot_model(), clip, *marks, "--events", "-o", "saved/", "-o", "drawn.mp4")
    assert [event["event"] for event in events] == ["appeared", "crossed", "entered", "left", "gone"]
    assert {event["picture"] for event in events} == {str(file) for file in Path("saved").iterdir()}
    assert len({event["picture"] for event in events}) == 4
    crossed = np.asarray(Image.open(events[1]["picture"]))
    assert crossed[153, 140].max() > 180 > crossed[160, 140].max()
    assert crossed[140, 186, 0] > 180 > crossed[165, 186, 0]  # As its foot reached the line.
    last = np.asarray(Image.open(ffmpeg("-i", "drawn.mp4", "-update", 1, "last.png")))
    assert last[100:140, 182:190, 1].max(1).min() > 150  # The trail.
    assert last[100:140, 200:210].max() < 40
