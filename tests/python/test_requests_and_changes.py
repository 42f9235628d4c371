import io
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import inferry
from helpers import picture, video
from inferry._library import native
from models import COLOURS, detector, python, solid, wait_until
from servers import free_port


def primary(index):
    return solid(np.eye(3)[index % 3] * 200)


def encoded(array, kind):
    Image.fromarray(array).save(file := io.BytesIO(), kind)
    return file.getvalue()


def test_callers_each_get_their_own_answer_beside_a_source_that_nobody_reads(colours):
    def ask(index):
        result = pipeline.submit(inferry.Input(picture=primary(index), attachment=index)).result()
        return result.attachment, result.classes[0].label

    with inferry.Pipeline(colours, itertools.repeat(solid(0))) as pipeline, ThreadPoolExecutor(16) as callers:
        assert list(callers.map(ask, range(90))) == [(index, COLOURS[index % 3]) for index in range(90)]
        assert pipeline.stats.requests.processed == 90
        assert next(pipeline).source == "python:0"
    assert isinstance(pipeline.submit(solid(0)).exception(), inferry.Overloaded)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM"])
def test_max_pixels_holds_for_each_format_before_a_worker_sees_it(colours, kind):
    with inferry.Pipeline(colours, until_stopped=True, max_pixels=16 * 16) as pipeline:
        with pytest.raises(inferry.TooLarge, match="272 pixels"):
            pipeline.submit(encoded(solid(0, (17, 16)), kind)).result()
        assert pipeline.stats.requests.waited_seconds == 0
        assert pipeline.submit(encoded(primary(1), kind)).result().classes[0].label == "green"


def test_a_request_has_its_own_keys_and_model(colours):
    def labels(**keys):
        return [found.label for found in pipeline.submit(solid(0), model="pets", **keys).result().detections]

    models = {"colours": colours, "pets": inferry.Model(detector(), conf=0.5)}
    with inferry.Pipeline(models, until_stopped=True) as pipeline:
        pipeline.add_source(itertools.repeat(solid(0)), models="pets", track=True)
        assert (labels(), labels(conf=0.1), labels(conf=0.1, classes=["cat"])) == (
            ["dog"],
            ["dog", "cat"],
            ["cat"],
        )
        with pytest.raises(inferry.UsageError, match="cow"):
            labels(classes=["cow"])
        assert pipeline.submit(picture()).result().source == "picture.png"


def test_a_source_joins_while_results_wait_and_gets_the_scores_that_it_wants():
    pipeline = inferry.Pipeline(inferry.Model(detector(), conf=0.5), itertools.repeat(solid(0)))
    found = {}
    for result in pipeline:
        if not found:
            # This result, the four that may wait, and one with which the dispatcher waits for this thread.
            wait_until(lambda: pipeline.stats.sources[0].read >= 6)
            pipeline.add_source(video(frames=3, size="64x64"), thresholds={"cat": 0.2})
        found.setdefault(result.source, []).append([each.label for each in result.detections])
        if len(found.get("clip.mp4", [])) == 3:
            pipeline.remove_source("python:0")
    assert found["clip.mp4"] == [["dog", "cat"]] * 3
    assert all(labels == ["dog"] for labels in found["python:0"])
    assert not pipeline.stats.cut_short


def test_a_name_may_be_used_again_and_attachments_stay_with_their_inputs(colours):
    def visit(number, given):
        for index in itertools.count():
            yield inferry.Input(picture=primary(number), attachment=(number, index))
            given.set()

    seen = []
    with inferry.Pipeline(colours, until_stopped=True) as pipeline:
        pipeline.start(keep_results=True)
        for number in range(6):
            pipeline.add_source(visit(number, given := threading.Event()), name="door")
            seen.append(next(pipeline))
            while seen[-1].attachment[0] != number:
                seen.append(next(pipeline))
            given.wait()
            assert pipeline.remove_source("door")
        assert len(pipeline.stats.sources) == 1
    assert [(r.classes[0].label, r.frame) for r in seen] == [
        (COLOURS[r.attachment[0] % 3], r.attachment[1]) for r in seen
    ]


def test_a_name_that_is_used_again_keeps_what_was_counted_while_it_left():
    def scenes(visit):  # Each change of size is a new scene, and so a new stay.
        for side in itertools.cycle((64, 66)):
            yield inferry.Input(picture=solid(0, (side, side)), attachment=visit)

    keys = {"name": "door", "zone": {"all": {"points": (0, 0, 1, 1)}}, "appear_after": 0}
    with inferry.Pipeline(inferry.Model(detector(), conf=0.5), until_stopped=True) as pipeline:
        pipeline.start(keep_results=True)
        told = 0
        for visit in range(10):
            pipeline.add_source(scenes(visit) if visit < 9 else [next(scenes(visit))], **keys)
            told += 1 + len(
                list(itertools.takewhile(lambda result, now=visit: result.attachment != now, pipeline))
            )
            pipeline.remove_source("door")
        assert pipeline.stats.sources[0].zones["all"].entered == told


def test_what_is_pushed_during_a_removal_keeps_its_attachment(colours, monkeypatch):
    def remove_late(run, name):
        removing.set()
        wait_until(lambda: run.stats().sources[0].processed == 1)
        return remove(run, name)

    def visit():
        removing.wait()
        yield inferry.Input(picture=primary(0), attachment="mine")

    removing, remove = threading.Event(), native.Run.remove_source
    monkeypatch.setattr(native.Run, "remove_source", remove_late)
    with inferry.Pipeline(colours, until_stopped=True) as pipeline:
        pipeline.start(keep_results=True)
        pipeline.add_source(visit(), name="door")
        pipeline.remove_source("door")
        assert next(pipeline).attachment == "mine"


def test_a_late_source_is_kept_from_the_outputs(colours):
    before = Path(picture("out/a.png")).read_bytes()
    with inferry.Pipeline(
        colours, sinks=["out/", "all.jsonl"], until_stopped=True, overwrite=True
    ) as pipeline:
        pipeline.start()
        with pytest.raises(inferry.UsageError, match="it is an output of this run"):
            pipeline.add_source("all.jsonl")
        with pytest.raises(inferry.UsageError, match="keep_results"):
            next(pipeline)
        pipeline.add_source("out/a.png")
        wait_until(lambda: pipeline.stats.sources[0].ended)
    assert Path("out/a.png").read_bytes() == before
    assert Path("out/a-2.png").exists()


def test_a_run_file_is_followed_and_keywords_still_win():
    def write(*sources):
        Path("run.toml").write_text(f'model = "{detector()}"\nconf = 0.95\nsource = {list(sources)}\n')

    write(picture("a.png"))
    with inferry.Pipeline.from_file("run.toml", reload=True, until_stopped=True, conf=0.1) as pipeline:
        assert next(pipeline).source.endswith("a.png")
        write("a.png", picture("b.png"))
        result = next(pipeline)
        assert (Path(result.source).name, len(result.detections)) == ("b.png", 2)


def test_lines_zones_and_filters_are_keywords():
    till = {"points": (0, 0.5, 1, 1), "classes": ["dog"]}
    keys = {"line": {"door": (0, 0.5, 1, 0.5)}, "zone": {"till": till}, "appear_after": 0}
    keys |= {"motion": True, "tile": (64, 64), "blur": ["cat"]}
    frames = [inferry.Input(picture=solid(0, (64, 64)), time=index / 25) for index in range(10)]
    counts = inferry.Pipeline(inferry.Model(detector()), frames, **keys).run().sources[0]
    assert (counts.lines, counts.zones["till"].entered) == ({"door": inferry.LineCounts(0, 0)}, 1)
    assert (counts.processed, counts.still) == (10, 7)


@pytest.mark.parametrize("is_late", [False, True])
def test_a_run_files_blur_holds_for_added_sources_but_not_for_its_own_that_turn_it_off(is_late):
    noise = np.random.default_rng(1).integers(0, 256, (64, 64, 3), np.uint8)
    for name in ("own.png", "added.png"):
        Image.fromarray(noise).save(name)
    own = "[[source]]\npath = 'own.png'\nblur = []"
    Path("run.toml").write_text(f"model = '{detector()}'\nblur = ['dog']\n{own}")
    with inferry.Pipeline.from_file("run.toml", until_stopped=True) as pipeline:
        if is_late:
            pipeline.start(keep_results=True)
        pipeline.add_source("added.png")
        pipeline.add_source([noise], name="fed")
        drawn = {Path(result.source).stem: result.draw() for result in itertools.islice(pipeline, 3)}
    assert np.array_equal(drawn["added"], drawn["fed"])
    assert (drawn["added"] == noise).mean() < (drawn["own"] == noise).mean() - 0.05


def test_blur_holds_for_requests_while_there_is_no_source():
    noise = np.random.default_rng(1).integers(0, 256, (64, 64, 3), np.uint8)

    def share_kept(**keys):
        port = free_port()
        with inferry.Pipeline(inferry.Model(detector()), until_stopped=True, serve=port, **keys) as pipeline:
            pipeline.start()
            with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as server:
                server.request("POST", "/v1/predict?format=png", encoded(noise, "PNG"))
                return (np.asarray(Image.open(io.BytesIO(server.getresponse().read()))) == noise).mean()

    assert share_kept(blur="dog") < share_kept() - 0.05


def test_memory_stays_flat_while_sources_come_and_go():
    program = """
        import ctypes, sys, time, inferry
        class Heap(ctypes.Structure):
            _fields_ = [(name, ctypes.c_int) for name in "a b c d mapped e f used g h".split()]
        mallinfo = ctypes.CDLL(None).mallinfo
        mallinfo.restype = Heap
        model = inferry.Model(sys.argv[1])
        with inferry.Pipeline(model, sys.argv[2], "/dev/null", until_stopped=True, workers=1, track=True) as pipeline:
            pipeline.start()
            while not pipeline.stats.sources[0].ended:
                time.sleep(0.01)
            limit = mallinfo().used + 400 * 1000  # A stream takes several thousand bytes.
            for _ in range(400):
                pipeline.add_source(sys.argv[2], zone={"all": (0, 0, 1, 1)})
                pipeline.remove_source(sys.argv[2])
            deadline = time.monotonic() + 60  # The last streams are freed a moment after they have ended.
            while (not pipeline.stats.sources[0].ended or mallinfo().used > limit) and time.monotonic() < deadline:
                time.sleep(0.01)
            print(mallinfo().used - limit)
    """
    assert int(python(program, detector(), picture()).stdout) <= 0
