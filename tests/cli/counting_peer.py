"""What supervision counts and Ultralytics' ByteTrack follows in the same boxes. It runs in their environment."""

import json
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import supervision as sv
from scipy.optimize import linear_sum_assignment
from ultralytics.engine.results import Boxes
from ultralytics.trackers.byte_tracker import BYTETracker

SIZE = np.array([1280, 720])
CONF = 0.25


def in_pixels(boxes):
    return np.reshape(boxes, (-1, 6)) * [*SIZE, *SIZE, 1, 1]


def counted(frames, line, zone):
    """By the true identities. A zone of supervision's only tells who is in it."""
    foot = [sv.Position.BOTTOM_CENTER]
    start, end = np.reshape(line, (2, 2)) * SIZE
    gate = sv.LineZone(sv.Point(*end), sv.Point(*start), triggering_anchors=foot)  # Its "in" is upwards.
    (x1, y1), (x2, y2) = np.rint(np.reshape(zone, (2, 2)) * SIZE).astype(int)
    area = sv.PolygonZone(np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]]), triggering_anchors=foot)
    inside = Counter()
    for boxes, numbers in frames:
        rows = in_pixels(boxes)
        found = sv.Detections(rows[:, :4], class_id=rows[:, 5].astype(int), tracker_id=np.array(numbers, int))
        gate.trigger(found)
        inside.update(found.tracker_id[area.trigger(found)].tolist())
    return {"in": gate.in_count, "out": gate.out_count, "frames_inside": sorted(inside.values())}


def byte_tracks(frames, rate):
    """With its own defaults, but that it too remembers for three seconds."""
    settings = {"track_high_thresh": CONF, "track_low_thresh": 0.1, "new_track_thresh": CONF}
    tracker = BYTETracker(
        SimpleNamespace(**settings, track_buffer=3 * rate, match_thresh=0.8, fuse_score=True)
    )
    pairs = []
    for boxes, numbers in frames:
        rows = in_pixels(boxes)
        tracks = {int(row[7]): int(row[4]) for row in tracker.update(Boxes(rows, SIZE[::-1]))}
        pairs += [(number, tracks.get(i)) for i, number in enumerate(numbers) if rows[i, 4] > CONF]
    return pairs


def scored(pairs):
    """IDF1 (Ristani et al., 2016) and switches of identity, of (object, track) for each confident box."""
    tracked = [(number, track) for number, track in pairs if track is not None]
    shared = np.zeros(np.max(tracked, 0) + 1)
    last, switches = {}, 0
    for number, track in tracked:
        shared[number, track] += 1
        switches += last.get(number, track) != track
        last[number] = track
    right = shared[linear_sum_assignment(shared, maximize=True)].sum()
    return {"idf1": 2 * right / (len(pairs) + len(tracked)), "switches": switches}


def answer(scene):
    if "line" in scene:
        return counted(scene["frames"], scene["line"], scene["zone"])
    return {
        "inferry": scored(scene["pairs"]),
        "bytetrack": scored(byte_tracks(scene["frames"], scene["rate"])),
    }


if __name__ == "__main__":
    scenes = json.loads(Path(sys.argv[1]).read_text())
    Path(sys.argv[2]).write_text(json.dumps([answer(scene) for scene in scenes]))
