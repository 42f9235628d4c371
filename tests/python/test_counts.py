"""Lines and zones from Python."""

import pytest

import inferry
from scripted import reading_model, scripted_video, together, walk


def test_counts_and_events_have_their_members():
    clip = scripted_video(together(walk((0.3, 0.25), (0.3, 0.9)), walk((0.7, 0.9), (0.7, 0.25), class_id=1)))
    lines = {"door": (0, 0.5, 1, 0.5), "cars": {"points": [(0, 0.5), (1, 0.5)], "classes": ["car"]}}
    pipeline, events = inferry.Pipeline(inferry.Model(reading_model()), events=True, line=lines), []
    pipeline.add_source(clip, zone={"yard": [(0, 0.6), (0.5, 1)]})
    pipeline.add_event_sink(events.append)
    assert [result.still for result in pipeline] == [False] * 25

    (source,) = pipeline.stats.sources
    assert source.lines == {
        "door": inferry.LineCounts(in_=1, out=1),
        "cars": inferry.LineCounts(in_=0, out=1),
    }
    assert source.zones == {"yard": inferry.ZoneCounts(entered=1, now=1)}
    crossings = sorted((event.line, event.direction) for event in events if event.kind == "crossed")
    assert crossings == [("cars", "out"), ("door", "in"), ("door", "out")]
    (left,) = (event for event in events if event.kind == "left")
    assert (left.zone, left.occupancy, left.line, left.clip) == ("yard", 0, None, None)
    assert left.dwell == pytest.approx(0.4)
    assert left.result.draw().shape == (54, 96, 3)
