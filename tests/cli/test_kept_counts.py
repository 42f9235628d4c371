"""Counts beyond one run: the totals on disk, MQTT, and metrics."""

import json
import re
from pathlib import Path

import pytest

from helpers import counters, error_of, inferry
from scripted import reading_model, scripted_video, standing_at, walk
from servers import free_port, site_fixture, text_of, wait_for  # noqa: F401

MARKS = ["--line", "door=0,0.5,1,0.5", "--zone", "yard=0,0.6,1,1"]
# A live source may drop any frame, so these boxes are tall enough to overlap at any two moments.
TALL = {"size": (0.3, 0.9)}
COMES_AND_STAYS = [[standing_at(0.5, 0.35, **TALL)]] * 30 + walk((0.5, 0.35), (0.5, 0.8), frames=10, **TALL)
STAYS = [[standing_at(0.5, 0.8, **TALL)]]


@pytest.fixture(autouse=True)
def _own_state(tmp_path, monkeypatch):
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    reading_model()


def kept(folder="state"):
    return [json.loads(text) for file in sorted(Path(folder).rglob("*.json")) if (text := text_of(file))]


def run_live(*options):
    clip = scripted_video(COMES_AND_STAYS + STAYS * 20)
    done = inferry("run", "-m", "reader.onnx", clip, "--live", *MARKS, "--stats", "stats.json", *options)
    return counters()[0]["lines"]["door"]["in"], done.stderr


def test_totals_survive_a_kill_and_a_restart_and_reach_the_metrics(site):
    arguments = ["-m", "reader.onnx", scripted_video(COMES_AND_STAYS + STAYS * 1500), "--live", *MARKS]
    first = site.watch(*arguments)
    first.wait_for(lambda: kept() and kept()[0]["lines"] and kept()[0]["zones"])
    first.process.kill()
    first.process.wait()
    second = site.watch(*arguments, "--serve", 0)
    second.wait_for(lambda: second.metric("zone_entries_total") == second.metric("line_crossings_total") == 2)
    metrics = second.get("metrics")[1].decode()
    assert 'inferry_line_crossings_total{source="scene.mkv",line="door",direction="in"} 2\n' in metrics
    assert 'inferry_zone_occupancy{source="scene.mkv",zone="yard"} 1\n' in metrics
    assert second.stop()["sources"][0]["zones"] == {"yard": {"entered": 2, "now": 0}}
    source = str(Path("scene.mkv").resolve())
    assert kept() == [
        {"version": 1, "source": source, "lines": {"door": {"in": 2}}, "zones": {"yard": {"entered": 2}}}
    ]


def test_a_file_neither_reads_nor_writes_totals_and_a_damaged_one_is_set_aside():
    assert run_live("--totals", "totals")[0] == 1
    (file,) = Path("totals").iterdir()
    file.write_text('{"lines": {"door": {"in": 40}, "former": {"out": 3}}, "zones": {}}\n')
    inferry("run", "-m", "reader.onnx", "scene.mkv", *MARKS, "--totals", "totals", "--stats", "stats.json")
    assert counters()[0]["lines"] == {"door": {"in": 1, "out": 0}}
    assert run_live("--totals", "totals")[0] == 41
    assert kept("totals")[0]["lines"] == {"door": {"in": 41}, "former": {"out": 3}}

    file.write_text('{"lines": {"door": {"in": 4')
    count, log = run_live("--totals", "totals")
    assert (count, "is damaged" in log) == (1, True)
    assert Path(f"{file}.damaged").read_text().endswith("4")
    assert not Path("state").exists()


def test_a_place_for_totals_that_cannot_be_written_stops_no_camera():
    Path("taken").write_text("mine")
    count, log = run_live("--totals", "taken/below")
    assert (count, log.count("its totals are not")) == (1, 1)
    command = "run", "-m", "reader.onnx", "scene.mkv", "--live", *MARKS, "--totals", "taken"
    assert "is no folder" in error_of(*command, status=2)


def test_two_run_files_may_name_their_sources_alike():
    scripted_video(COMES_AND_STAYS + STAYS * 5)
    for name, total in (("a.toml", 1), ("b.toml", 1), ("a.toml", 2)):
        Path(name).write_text(
            'model = "reader.onnx"\n[[source]]\nname = "gate"\npath = "scene.mkv"\nlive = true'
        )
        inferry("run", "--config", name, *MARKS, "--stats", "stats.json")
        assert counters()[0]["lines"]["door"]["in"] == total


def test_two_live_sources_of_one_name_do_not_count_into_one_total():
    scripted_video(COMES_AND_STAYS + STAYS * 5)
    source = '[[source]]\npath = "scene.mkv"\n'
    command = "run", "-m", "reader.onnx", "--config", "run.toml", "--live", *MARKS, "--stats", "stats.json"
    Path("run.toml").write_text(source * 2)
    assert "give each its own `name`" in error_of(*command, status=2)
    Path("run.toml").write_text(source * 2 + 'name = "other"')
    inferry(*command)
    assert [each["lines"]["door"]["in"] for each in counters()] == [1, 1]


def test_a_source_that_a_reload_removes_and_adds_again_goes_on_under_its_topics(site):
    site.broker(port := free_port())
    messages = site.subscribe(port)
    scripted_video(COMES_AND_STAYS + STAYS * 1500)
    gate = '[[source]]\nname = "gate"\npath = "scene.mkv"\nline.door = [0, 0.5, 1, 0.5]\n'
    exit_line = "line.exit = [0, 0.1, 1, 0.1]\n"

    def configure(sources):
        other = '[[source]]\nname = "other"\npath = "scene.mkv"\n'
        Path("next.toml").write_text(f'model = "reader.onnx"\nlive = true\n{other}{sources}')
        Path("next.toml").replace("run.toml")

    def latest(topic):
        return messages(f"inferry/gate/{topic}")[-1:]

    configure(gate)
    watcher = site.watch("--config", "run.toml", "--reload", "--serve", 0, "-o", f"mqtt://127.0.0.1:{port}")
    watcher.wait_for(lambda: latest("lines/door/in") == [b"1"])
    configure("")
    watcher.wait_for(lambda: b"gate" not in watcher.get("status")[1])
    assert watcher.get("healthz")[0] == 200
    configure(gate + exit_line)
    watcher.wait_for(lambda: latest("lines/door/in") == [b"2"])
    configure(gate)
    watcher.wait_for(lambda: latest("lines/exit/in") == [b""])
    assert messages("inferry/gate/lines/door/in") == [b"0", b"1", b"2"]
    counted = re.findall(r'crossings_total{source="(.*?)".*"in"} (\d+)', watcher.get("metrics")[1].decode())
    assert counted == [("gate", "2")]


def test_home_assistant_gets_a_sensor_for_each_count_and_occupancy_ignores_other_events(site):
    site.broker(port := free_port())
    messages, url = site.subscribe(port), f"mqtt://127.0.0.1:{port}?home_assistant"
    clip = scripted_video(COMES_AND_STAYS + STAYS * 20 + [[]] * 80)
    marks = [*MARKS, "--line", "door/#=1,0.5,0,0.5"]
    inferry("run", "-m", "reader.onnx", clip, *marks, "-o", url)
    wait_for(lambda: b"offline" in messages("inferry/status"))
    configs = [
        json.loads(payload) for topic, payload in messages() if topic.startswith("homeassistant/sensor/")
    ]
    assert {each["name"]: (each["state_class"], messages(each["state_topic"])[-1]) for each in configs} == {
        "door in": ("total_increasing", b"1"),
        "door out": ("total_increasing", b"0"),
        "door/# in": ("total_increasing", b"0"),
        "door/# out": ("total_increasing", b"1"),
        "yard entered": ("total_increasing", b"1"),
        "yard now": ("measurement", b"0"),
    }
    assert len({each["unique_id"] for each in configs}) == 6

    inferry("run", "-m", "reader.onnx", clip, *MARKS, "--events", "-o", url)
    wait_for(lambda: messages("inferry/status").count(b"offline") == 2)
    events = [json.loads(each)["event"] for each in messages("inferry/scene_mkv/events")]
    assert sorted(events) == ["appeared", "crossed", "entered", "gone", "left"]
    assert messages("inferry/scene_mkv/occupancy/person")[-1] == b"OFF"
