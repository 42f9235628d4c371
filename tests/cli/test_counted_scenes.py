"""Counts and tracks where the truth is known: in seeded scenes, beside peers, and in real footage."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from crowds import LINE, RATE, ZONE, paths_of, sightings_of, true_counts
from helpers import ROOT, call, counters, run
from scripted import HEIGHT, WIDTH, reading_model, scripted_video
from test_clips import shown

MARKS = ["--line", "gate=" + ",".join(map(str, LINE)), "--zone", "yard=" + ",".join(map(str, ZONE))]
SEEDS = range(5)


def watched(frames, every, *options):
    clip = scripted_video([boxes for boxes, _ in frames], rate=RATE / every)
    return run(reading_model(), clip, *options, "--stats", "stats.json")


def counts():
    (source,) = counters()
    return source["lines"]["gate"] | {"entered": source["zones"]["yard"]["entered"]}


def peers_answers(scenes):
    python = ROOT / ".deps/peers/bin/python"
    if not list(python.parents[1].glob("lib/*/site-packages/supervision")):
        pytest.skip("supervision is absent; `scripts/setup.sh counting` installs it")
    Path("scenes.json").write_text(json.dumps(scenes))
    offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(Path.cwd())}
    script = Path(__file__).with_name("counting_peer.py")
    call("unshare", "-rn", python, script, "scenes.json", "answers.json", env=os.environ | offline)
    return json.loads(Path("answers.json").read_text())


@pytest.mark.parametrize("every", [1, 5])
@pytest.mark.parametrize("seed", SEEDS)
def test_seeded_scenes_give_exact_counts_through_jitter_misses_and_occlusion(seed, every):
    paths = paths_of(seed)
    watched(sightings_of(paths, seed, every), every, *MARKS)
    assert min(true_counts(paths).values()) > 0
    assert counts() == true_counts(paths)


@pytest.mark.slow
def test_supervision_agrees_on_the_counts_and_on_each_stays_length():
    """Without jitter, which supervision would count."""
    scenes = [sightings_of(paths_of(seed), seed, faults=0) for seed in SEEDS]
    answers = peers_answers([{"frames": frames, "line": LINE, "zone": ZONE} for frames in scenes])
    for frames, theirs in zip(scenes, answers, strict=True):
        events = watched(frames, 1, *MARKS, "--events")
        assert counts() == {"in": theirs["in"], "out": theirs["out"], "entered": len(theirs["frames_inside"])}
        stays = sorted(round(event["dwell"] * RATE) + 1 for event in events if event["event"] == "left")
        assert stays == pytest.approx(theirs["frames_inside"], abs=2)  # It rounds to pixels.


def tracked_scene(seed, every):
    frames, pairs = sightings_of(paths_of(seed), seed, every), []
    for (boxes, numbers), result in zip(frames, watched(frames, every, "--track"), strict=True):
        for found in result["detections"]:
            apart = np.array(boxes)[:, :5] * [WIDTH, HEIGHT, WIDTH, HEIGHT, 1] - [
                *found["box"],
                found["score"],
            ]
            pairs.append((numbers[abs(apart).sum(1).argmin()], found["track"]))
    return {"frames": frames, "pairs": pairs, "rate": RATE // every}


@pytest.mark.slow
def test_the_tracker_keeps_identities_as_well_as_a_public_bytetrack():
    """With -s it prints the table of docs/tested.md."""
    answers = peers_answers([tracked_scene(seed, every) for every in (1, 5) for seed in SEEDS])
    for rate, scores in ((25, answers[: len(SEEDS)]), (5, answers[len(SEEDS) :])):
        idf1 = {name: np.mean([each[name]["idf1"] for each in scores]) for name in scores[0]}
        switches = {name: sum(each[name]["switches"] for each in scores) for name in scores[0]}
        print(
            f"{rate} frames a second:",
            *(f"{name} IDF1 {idf1[name]:.3f}, {switches[name]} switches;" for name in idf1),
        )
        assert idf1["inferry"] >= max(idf1["bytetrack"] - 0.01, 0.9)


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--fps", 5], ["--motion"]], ids=["all", "5fps", "motion"])
def test_two_cars_cross_the_middle_each_way(data, options):
    clip, line = data / "video/car-detection.mp4", ["--line", "middle=0,0.5,1,0.5"]
    events = run(data / "models/yolo11n_320.onnx", clip, *line, *options, "--events", "--stats", "stats.json")
    assert counters()[0]["lines"] == {"middle": {"in": 2, "out": 2}}
    assert [each["direction"] for each in events if each["event"] == "crossed"] == ["out", "in", "out", "in"]


@pytest.mark.slow
def test_six_people_stay_one_by_one_and_have_their_clips(data):
    clip, zone = data / "video/one-by-one-person-detection.mp4", ["--zone", "room=0,0,1,1"]
    events = run(
        data / "models/yolo11n_320.onnx", clip, *zone, "--count-classes", "person", "--clips", "clips/"
    )
    stays = [event for event in events if event.get("zone")]
    assert [event["event"] for event in stays] == ["entered", "left"] * 6
    assert all(10 < event["dwell"] < 30 for event in stays[1::2])

    whole = shown(clip)
    for event in stays:
        part = shown(event["clip"])
        start = whole.index(part[0])
        assert whole[start : start + len(part)] == part
        moment = event["first_seen" if event["event"] == "entered" else "last_seen"]
        rate = event["frame"] / event["time"]
        assert start <= max(moment - 3, 0) * rate + 1
        assert start + len(part) >= min(event["frame"] + 3 * rate, len(whole)) - 1
