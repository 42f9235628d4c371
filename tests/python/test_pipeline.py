import gc
import itertools
import socketserver
import threading
from pathlib import Path

import numpy as np
import pytest

import inferry
from helpers import colour_model, frames_in, lines_of, picture, run, save_model, video
from models import COLOURS, detector, solid, wait_until
from servers import spot_model, visits


def labels(results):
    return [result.classes[0].label for result in results]


def endless():
    return itertools.repeat(solid(0))


def test_it_iterates_over_what_the_command_prints():
    sources = [video(frames=30), Path(picture("photos/a.png")).parent]
    seen = []
    pipeline = inferry.Model(colour_model(), fps=5).stream(sources, ["out.jsonl", seen.append])
    results = list(pipeline)
    order = {"key": lambda line: (line["source"], line["frame"])}
    assert sorted((r.to_dict() for r in results), **order) == sorted(
        run("model.onnx", *sources, "--fps", 5), **order
    )
    assert [r.to_dict() for r in seen] == lines_of(Path("out.jsonl").read_text())
    assert pipeline.stats.sources[0] == inferry.SourceStats(
        "clip.mp4", 30, 6, 24, 0, "", "software", None, sampled=24, ended=True
    )
    with pytest.raises(inferry.UsageError, match="make a new one"):
        list(pipeline)


def test_sources_are_iterables_or_functions_and_may_reuse_their_buffer(colours):
    def generate():
        buffer = solid(0)
        for index in range(60):
            buffer[:] = np.eye(3)[index % 3] * 200
            yield buffer

    frames = generate()
    for source in (
        generate(),
        generate,
        lambda: next(frames, None),
        np.array([f.copy() for f in generate()]),
    ):
        assert labels(colours.stream(source, workers=2)) == COLOURS * 20
    assert labels(colours.stream([solid((9, 0, 0)), solid((0, 9, 0))], pixels="bgr")) == ["blue", "green"]
    assert list(colours.stream([])) == []
    with pytest.raises(inferry.UsageError, match=r"Model\.predict"):
        colours.stream(solid(0))


def test_inputs_keep_their_names_times_and_attachments(colours):
    picture("a.png"), picture("c.png")
    given = ["a.png", "gone.png", inferry.Input(picture="c.png", time=2.5, attachment={"id": 7}), solid(0)]
    pipeline = inferry.Pipeline(colours, ignore_errors=True)
    pipeline.add_source(iter(given), name="gate")
    results = list(pipeline)
    assert [(r.source, r.attachment) for r in results] == [
        ("a.png", None),
        ("c.png", {"id": 7}),
        ("gate", None),
    ]
    assert results[1].time == 2.5
    [counters] = pipeline.stats.sources
    assert (counters.read, counters.processed, counters.failed, counters.error[:9]) == (4, 3, 1, "gone.png:")


def adder():
    graph = "g (float[1,1] x, float[1,1] sum) => (float[1,1] y, float[1,1] next) { y = Add(x, sum) next = Identity(y) }"
    return inferry.Model(save_model(graph), feedback={"next": "sum"})


def test_state_starts_anew_after_a_gap_or_an_unreadable_input():
    one = {"x": [[1]]}
    inputs = [one, one, inferry.Input(tensors=one, after_gap=True), one, "gone.png", one, one]
    results = list(adder().stream(inputs, ignore_errors=True))
    assert [result.outputs["y"].item() for result in results] == [1, 2] * 3
    assert [result.state_reset for result in results] == [False, False, True, False, True, False]


def test_the_counters_tell_of_a_camera_and_a_broker_that_hang_up(colours):
    class HangUp(socketserver.BaseRequestHandler):
        pass

    with socketserver.TCPServer(("127.0.0.1", 0), HangUp) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"127.0.0.1:{server.server_address[1]}"
        pipeline = colours.stream(f"http://{address}/video", f"mqtt://{address}/door", ignore_errors=True)
        running = threading.Thread(target=pipeline.run)
        running.start()

        def connections():
            stats = pipeline.stats
            return [part.connection for part in stats.sources + stats.sinks]

        try:
            wait_until(lambda: sum(one.failures > 0 for one in connections()) == 2)
        finally:
            pipeline.stop()
            running.join()
            server.shutdown()
    assert all(one.error and not one.online for one in connections())
    assert [(sink.sink, sink.sent) for sink in pipeline.stats.sinks] == [(f"mqtt://{address}/door", 0)]


def test_state_follows_each_python_source():
    sums = {}
    for result in adder().stream([[{"x": [[1]]}] * 3, [{"x": [[10]]}] * 3]):
        sums.setdefault(result.source, []).append(result.outputs["y"].item())
    assert sums == {"python:0": [1, 2, 3], "python:1": [10, 20, 30]}


def test_a_bad_file_stops_no_other_and_is_raised_at_the_end(colours):
    picture("photos/a.png"), picture("photos/c.png")
    Path("photos/b.png").write_text("no picture")
    seen = []
    with pytest.raises(inferry.Error, match=r"^photos/b\.png: "):
        colours.stream("photos", seen.append).run()
    assert [result.source for result in seen] == ["photos/a.png", "photos/c.png"]
    assert not colours.stream("photos", ignore_errors=True).run().ok


def test_a_sources_exception_comes_after_its_results_and_ends_the_others(colours):
    def breaks():
        yield from [solid(0)] * 20
        raise KeyError("the camera")

    seen = []
    with pytest.raises(KeyError, match="the camera"):
        seen.extend(result.source for result in colours.stream([breaks, endless()]))
    assert seen.count("python:0") == 20


def test_a_sinks_failure_ends_the_run(colours):
    with pytest.raises(ZeroDivisionError):
        colours.stream(endless(), lambda result: 1 / (5 - result.frame)).run()
    with pytest.raises(inferry.Error, match="/dev/full"):
        colours.stream(endless(), "/dev/full").run()


def test_a_slow_reader_holds_back_the_source(colours):
    taken = itertools.count()
    with colours.stream((solid(0) for _ in taken), workers=2) as pipeline:
        for result in itertools.islice(pipeline, 2000):
            assert pipeline.stats.sources[0].read < result.frame + 600


def test_leaving_the_loop_closes_the_files_and_ends_the_threads():
    model = inferry.Model(detector())
    gc.disable()
    try:
        for result in model.stream(itertools.repeat(solid(0, (64, 64))), "out.mp4"):
            if result.frame == 9:
                break
        assert frames_in("out.mp4") >= 10
    finally:
        gc.enable()
    wait_until(lambda: not any(thread.name.startswith("inferry") for thread in threading.enumerate()))


def test_another_thread_stops_it(colours):
    pipeline = colours.stream(endless(), keep_pictures=False)
    assert next(pipeline)._repr_jpeg_() is None
    threading.Thread(target=pipeline.stop).start()
    assert 1 + len(list(pipeline)) == pipeline.stats.sources[0].processed


def test_several_models_and_run_files(colours):
    pipeline = inferry.Pipeline({"colour": colours, "pets": inferry.Model(detector())}, picture())
    pipeline.add_source(video(), models="pets", max_frames=2)
    assert sorted((r.source, r.model) for r in pipeline) == [("clip.mp4", "pets")] * 2 + [
        ("picture.png", "colour"),
        ("picture.png", "pets"),
    ]
    Path("run.toml").write_text('model = "detector.onnx"\nsource = "clip.mp4"\nmax_frames = 3')
    assert [len(result.detections) for result in inferry.Pipeline.from_file("run.toml", conf=0.5)] == [
        1,
        1,
        1,
    ]


@pytest.mark.parametrize("key", [{"serve": "127.0.0.1:0"}, {"token": "secret"}, {"batch_wait": 1}])
def test_a_key_of_the_whole_run_is_refused_for_one_source(colours, key):
    with pytest.raises(inferry.UsageError, match=r"give it to Pipeline\(\)$"):
        inferry.Pipeline(colours).add_source(picture(), **key)


def test_events_are_the_commands_and_come_beside_the_results():
    def without_ids(lines):
        return [line | {"id": None, "picture": None} for line in lines]

    model, events = inferry.Model(spot_model()), []
    pipeline = model.stream(visits(), "saved/", events=True, gone_after=0.4)
    pipeline.add_event_sink(events.append)
    assert len(list(pipeline)) == 50
    wanted = run("spots.onnx", "visits.mp4", "--events", "--gone-after", 0.4)
    assert without_ids(event.to_dict() for event in events) == without_ids(wanted)
    appeared, gone = events
    assert (appeared.kind, gone.kind, gone.id) == ("appeared", "gone", appeared.id)
    assert (gone.first_seen, gone.last_seen, gone.result.detections[0].label) == (0, 0.96, "red")
    assert gone.file.parent == Path("saved")
    assert gone.result.draw().shape == (128, 128, 3)

    alone = model.stream("visits.mp4", events=True, keep_pictures=False)
    alone.add_event_sink(events.append)
    alone.run()
    assert [(event.kind, event.file) for event in events[2:]] == [("appeared", None), ("gone", None)]
    assert events[-1].result._repr_jpeg_() is None
