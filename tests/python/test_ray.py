import json
import sys
import tempfile
from pathlib import Path

import pytest

from helpers import call, colour_model, lines_of, photos, picture, run, video
from test_specialisation import tiny_yolo

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _needs_ray():
    pytest.importorskip("ray", reason="Ray is absent; `scripts/setup.sh ray` installs it")


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def in_order(rows):
    return sorted((row for row in rows if "error" not in row), key=lambda row: (row["source"], row["frame"]))


def test_two_nodes_lose_a_worker_and_give_every_input_once(monkeypatch):
    import pyarrow.parquet

    Path("archive").mkdir()
    Path(photos(200)).rename("archive/2024 [é]")
    video("archive/clip.mp4", frames=50)
    Path("archive/bad.jpg").write_text("no picture")
    Path("archive/notes.json").write_text("{}")
    picture("late.jpg")
    Path("some.txt").write_text("\ufeffarchive/clip.mp4\r\n# none\r\nmissing.jpg\r\n")

    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    with tempfile.TemporaryDirectory() as short:  # Ray's sockets need short paths.
        monkeypatch.setenv("RAY_TMPDIR", short)
        isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        call(*isolated, sys.executable, Path(__file__).with_name("cluster.py"), tiny_yolo())
    report = json.loads(Path("report.json").read_text())

    assert report["nodes"] == 2
    assert 0 < report["parts_at_kill"] < report["parts"]
    assert report["first"] == {"inputs": 202, "skipped": 0, "processed": 201, "failed": 1}
    assert report["second"] == {"inputs": 203, "skipped": 202, "processed": 1, "failed": 0}
    assert report["untouched"]
    rows = without_nulls(pyarrow.parquet.read_table("rows").to_pylist())
    [bad] = [row for row in rows if "error" in row]
    assert bad["error"].startswith(f"{Path.cwd()}/archive/bad.jpg: ")
    alone = run("model.onnx", Path("archive").absolute(), Path("archive/2024 [é]").absolute(), status=1)
    assert len(alone) == 251
    assert all(row["detections"] for row in alone if row["source"].endswith(".bmp"))
    assert in_order(rows) == in_order(alone)
    assert not list(Path("rows").rglob("*.partial"))

    assert report["jsonl"] == {"inputs": 2, "skipped": 0, "processed": 1, "failed": 1}
    assert report["retried"] == {"inputs": 2, "skipped": 1, "processed": 1, "failed": 0}
    lines = [line for part in Path("lines").glob("*.jsonl") for line in lines_of(part.read_text())]
    sources = [Path(name).absolute() for name in ("archive/clip.mp4", "missing.jpg")]
    assert len(lines) == 11
    assert in_order(lines) == in_order(run("model.onnx", *sources, "--fps", 5, "--max-detections", 1))

    assert "results of another model, other options" in report["other_options"]
    assert report["no_model"].startswith(f"{Path.cwd()}/some.txt: ")


def test_an_actor_keeps_to_its_cpus_and_checks_what_its_node_sees():
    import inferry
    from inferry.ray import _blueprint
    from inferry.ray._output import Output
    from inferry.ray._worker import Worker

    blueprint = _blueprint.of(inferry.Model(tiny_yolo()).with_recipe(conf=0.5), {})
    output = Output(str(Path("rows").absolute()), "jsonl")
    task = {"inputs": json.dumps([picture()])}
    assert "a folder that all nodes share" in Worker(blueprint, output, 1)(task)["fatal"]
    output.begin(blueprint.digest(), set())
    stats = Worker(blueprint, output, 1)._model.stream(photos(8)).run()
    assert (stats.workers, stats.threads) == (1, 1)
    Path("model.toml").write_text("iou = 0.1")
    assert "other files for the model" in Worker(blueprint, output, 1)(task)["fatal"]
    with pytest.raises(inferry.UsageError, match="holds other files"):
        Output(str(Path("photos").absolute()), "jsonl").begin("", set())


def test_inputs_come_from_the_web_and_from_stores(site, monkeypatch):
    from pyarrow import fs

    import inferry
    from inferry.ray import _blueprint, _storage
    from inferry.ray._output import Output
    from inferry.ray._worker import Worker

    picture("bucket/in/a b.png"), picture("bucket/in/.hidden/c.png"), video("bucket/in/clip.mp4", frames=2)
    store = fs.SubTreeFileSystem(str(Path.cwd()), fs.LocalFileSystem())
    monkeypatch.setattr(_storage, "_store", lambda scheme, bucket: (store, bucket))
    web = [f"http://{site}/bucket/in/a b.png?v=1", f"http://{site}/gone.png"]
    inputs = _storage.list_inputs(["s3://bucket/in/", web[0].replace("//", "//ann:secret@"), web[1]])

    blueprint, output = _blueprint.of(colour_model(), {}), Output("s3://bucket/out", "jsonl")
    output.begin(blueprint.digest(), set())
    assert Worker(blueprint, output, 1)({"inputs": json.dumps(inputs)})["failed"] == 1
    [part] = Path("bucket/out").glob("*.jsonl")
    found = sorted((row["source"], "404" in row.get("error", "")) for row in lines_of(part.read_text()))
    stored = ["s3://bucket/in/a b.png", *["s3://bucket/in/clip.mp4"] * 2]
    assert found == [(web[0], False), (web[1], True), *((name, False) for name in stored)]
    assert output.begin(blueprint.digest(), set()) == {*web, *stored}
    with pytest.raises(inferry.UsageError, match="names no pictures"):
        _storage.list_inputs("s3://bucket/typo")
