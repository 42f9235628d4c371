"""A run follows its run file."""

import json
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from helpers import error_of, fixed_model, picture
from mjpeg import Camera, camera_fixture  # noqa: F401
from servers import free_port, site_fixture, spot_model  # noqa: F401


def pets():
    """It sees a dog in the lower half with 0.9, and a cat in the upper with 0.2."""
    rows = np.float32([[[16, 32, 48, 56, 0.9, 1], [0, 16, 8, 24, 0.2, 0]]])
    return fixed_model({"y": rows}, metadata={"names": '["cat", "dog"]'}, path="pets.onnx")


class Following:
    """A run of site.toml, whose sources are paths of one camera."""

    def __init__(self, site, camera, *flags, top="", **sources):
        self.url = camera.url
        pets()
        Path("site.toml").write_text(self.text(top, **sources))
        self.run = site.watch("--config", "site.toml", "--reload", *flags)
        for name in sources:
            self.next_line(name)

    def text(self, top="", **sources):
        tables = (
            f'[[source]]\nname = "{name}"\nurl = "{self.url}{name}"\n{keys}\n'
            for name, keys in sources.items()
        )
        return f'model = "pets.onnx"\ntotals = "totals"\n{top}\n' + "".join(tables)

    def verdicts(self):
        return [line for line in self.run.log().splitlines() if "reloaded;" in line or "nothing was" in line]

    def after(self, change):
        """What the log says to it."""
        before = len(self.verdicts())
        change()
        return self.run.wait_for(lambda: self.verdicts()[before:])[0]

    def edit(self, top="", **sources):
        return self.after(lambda: Path("site.toml").write_text(self.text(top, **sources)))

    def next_line(self, source):
        before = len(self.run.lines(source))
        return self.run.wait_for(lambda: self.run.lines(source)[before:])[-1]

    def labels(self, source):
        return [found["label"] for found in self.next_line(source)["detections"]]

    def wait_for_labels(self, source, labels):
        self.run.wait_for(lambda: self.labels(source) == labels)


@pytest.fixture
def calls(monkeypatch):
    """The paths for which the camera was called."""
    paths, answer = [], Camera.do_GET
    monkeypatch.setattr(Camera, "do_GET", lambda self: (paths.append(self.path), answer(self)))
    return paths


def test_cameras_come_and_go_beside_one_that_is_not_touched(site, camera, calls):
    site_file = Following(site, camera, gate="track = true", yard="")
    assert "1 added, 1 removed, 0 changed" in site_file.edit(gate="track = true", shed="conf = 0.05")
    assert site_file.labels("shed") == ["dog", "cat"]
    assert "2 added, 1 removed" in site_file.edit(gate="track = true", yard="", shed="timeout = 30")
    site_file.next_line("yard")
    site_file.wait_for_labels("shed", ["dog"])
    stats = site_file.run.stop()["sources"]
    assert [source["source"] for source in stats] == ["gate", "yard", "shed"]
    assert [source["processed"] for source in stats] == [
        len(site_file.run.lines(name)) for name in ("gate", "yard", "shed")
    ]
    assert sorted(calls) == ["/gate", "/shed", "/shed", "/yard", "/yard"]
    assert {(d["label"], d["track"]) for line in site_file.run.lines("gate") for d in line["detections"]} == {
        ("dog", 1)
    }


def test_thresholds_lines_and_zones_change_without_a_new_connection(site, camera, calls):
    site_file = Following(site, camera, gate='line = "door=0,0.5,1,0.5"', yard="")
    zone = 'zone = "lawn=0,0.5,1,1"\nappear_after = 0'
    assert "2 changed" in site_file.edit(gate=zone, yard="thresholds = { cat = 0.05 }")
    site_file.wait_for_labels("yard", ["dog", "cat"])
    assert site_file.labels("gate") == ["dog"]
    for _ in range(5):
        site_file.next_line("gate")
    gate = site_file.run.stop()["sources"][0]
    assert not gate.get("lines")
    assert gate["zones"]["lawn"]["entered"] == 1
    assert sorted(calls) == ["/gate", "/yard"]


def test_who_is_in_sight_is_neither_told_nor_counted_again(site, camera):
    def gate(**zones):
        return "events = true\nappear_after = 0\n" + "".join(
            f"zone.{n} = {keys}\n" for n, keys in zones.items()
        )

    def told():
        return [(event["event"], event.get("zone")) for event in site_file.run.lines("gate")]

    low, high = "[0, 0.5, 1, 1]", "[0, 0, 1, 0.1]"
    site_file = Following(site, camera, yard="")
    site_file.edit(yard="", gate=gate(kept=low, nudged=low, moved=low, narrowed=low, removed=low))
    site_file.run.wait_for(lambda: len(told()) == 6)
    cats = f'{{points = {low}, classes = "cat"}}'
    zones = gate(added=low, kept=low, nudged="[0, 0.4, 1, 1]", moved=high, narrowed=cats)
    site_file.edit(yard="", gate=zones)
    site_file.run.wait_for(lambda: ("left", "moved") in told())
    site_file.edit("iou = 0.6", yard="conf = 0.1", gate=zones)
    site_file.wait_for_labels("yard", ["dog", "cat"])
    assert told()[6:] == [("left", "narrowed"), ("left", "removed"), ("entered", "added"), ("left", "moved")]

    counts = site_file.run.stop()["sources"][1]["zones"]
    assert {name: zone["entered"] for name, zone in counts.items()} == dict.fromkeys(
        ["added", "kept", "moved", "narrowed", "nudged"], 1
    )
    assert set(Counter(event["id"] for event in site_file.run.lines("gate")).values()) == {2}


def test_who_is_on_a_line_during_a_reload_counts_only_by_going_on(site, camera):
    def stand_at(foot):
        pixels = np.zeros((64, 64, 3), np.uint8)
        pixels[foot - 32 : foot, 16:48] = 230
        camera.show(pixels)
        return lambda: (
            [found["box"][3] for line in run.lines()[-1:] for found in line["detections"]] == [foot]
        )

    def configure(keys=""):
        Path("site.toml").write_text(f"source = '{camera.url}'\nline.door = [0, 0.625, 1, 0.625]\n{keys}")

    def counts():
        return json.loads(run.get("status")[1])["sources"][0]["lines"]

    configure()
    is_above = stand_at(32)
    run = site.watch(
        "-m", spot_model(), "--classes", "red", "--config", "site.toml", "--reload", "--serve", 0
    )
    run.wait_for(is_above)
    for name, foot, crossings in (("back", 32, 0), ("onwards", 50, 1)):
        run.wait_for(stand_at(42))
        configure(f"line.{name} = [0, 0.1, 1, 0.1]")
        run.wait_for(lambda name=name: name in counts())
        run.wait_for(stand_at(foot))
        assert counts()["door"] == {"in": crossings, "out": 0}
    assert {found["track"] for line in run.lines() for found in line["detections"]} == {1}


def test_a_models_conf_changes_and_flags_still_win(site, camera, calls):
    site_file = Following(site, camera, "--max-detections", 2, gate="")
    assert "the models report otherwise" in site_file.edit("conf = 0.1\nmax_detections = 1", gate="")
    site_file.wait_for_labels("gate", ["dog", "cat"])
    site_file.edit(gate="")
    site_file.wait_for_labels("gate", ["dog"])
    assert calls == ["/gate"]
    assert "restart" not in site_file.run.log()


def test_a_wrong_file_changes_nothing_and_says_why(site, camera, calls):
    site_file = Following(site, camera, gate="")
    for keys, cause in [
        ("fps = [", "site.toml:"),
        ("fsp = 3", "fps"),
        ("thresholds = { cow = 0.5 }", 'there is no class "cow"'),
        ('[[source]]\npath = "absent.mp4"', "absent.mp4: there is no such file"),
    ]:
        verdict = site_file.edit("conf = 0.1", yard="", gate=keys)
        assert cause in verdict
        assert "nothing was changed" in verdict
    assert "names no model" in site_file.after(lambda: Path("site.toml").write_text(""))
    assert "nothing was changed" in site_file.after(Path("site.toml").unlink)
    assert site_file.labels("gate") == ["dog"]
    assert "1 added, 0 removed, 0 changed" in site_file.edit(gate="", yard="")
    assert site_file.labels("yard") == ["dog"]
    assert calls == ["/gate", "/yard"]


def test_a_file_counts_only_once_its_writer_is_done_and_may_be_replaced(site, camera, calls):
    site_file = Following(site, camera, gate="", yard="")
    whole, half = site_file.text(gate="", yard="", shed=""), site_file.text(gate="")

    def write_with_a_pause():
        with Path("site.toml").open("w") as file:
            file.write(half)
            file.flush()
            time.sleep(1.5)
            file.write(whole[len(half) :])

    def link_to_another():
        Path("other.toml").write_text(half)
        Path("link").symlink_to("other.toml")
        Path("link").replace("site.toml")

    assert "1 added, 0 removed" in site_file.after(write_with_a_pause)
    assert "0 added, 2 removed" in site_file.after(link_to_another)
    assert calls.count("/yard") == 1


def test_what_takes_a_restart_is_named_and_the_rest_is_done(site, camera):
    site_file = Following(site, camera, gate="")
    assert "1 added" in site_file.edit('workers = 3\nsink = "more.jsonl"\nmean = 3', gate="", yard="")
    assert "take a restart, and are not in effect: workers, the sinks, the model\n" in site_file.run.log()
    site_file.next_line("yard")
    assert not Path("more.jsonl").exists()


def test_a_camera_that_comes_back_keeps_its_topics_and_its_place_on_the_page(site, camera, calls):
    site.broker(port := free_port())
    messages = site.subscribe(port)
    sinks = ["-o", "-", "-o", f"mqtt://127.0.0.1:{port}/site", "-o", "pictures/", "--serve", 0]
    site_file = Following(site, camera, *sinks, gate="", yard="")
    for visit, timeout in enumerate((20, 30), 1):
        site_file.edit(gate="", shed=f"timeout = {timeout}")
        site_file.run.wait_for(lambda visit=visit: calls.count("/shed") == visit)
        site_file.next_line("shed")
    site_file.run.wait_for(lambda: any("/shed/" in topic for topic, _ in messages()))
    site_file.run.wait_for(lambda: json.loads(site_file.run.get("healthz")[1])["status"] == "ok")
    assert site_file.run.get("metrics")[1].count(b'source="shed-2"') == 0
    site_file.run.stop()
    assert not [topic for topic, _ in messages() if "shed-2" in topic]


def test_it_needs_a_run_file():
    assert "no run file to follow" in error_of("run", "-m", pets(), picture(), "--reload", status=2)
