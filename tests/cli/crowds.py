"""Seeded scenes of people and cars on known paths, as a detector with the usual faults would see them."""

from dataclasses import dataclass

import numpy as np

from scripted import standing_at

RATE = 25
LINE = (0.2, 0.55, 0.8, 0.6)
ZONE = (0.3, 0.35, 0.7, 0.85)
CLEARANCE = 0.05  # A path that comes closer than this to a count without making it has no right answer.


@dataclass
class Path:
    start: int
    feet: np.ndarray
    """[frames, 2]"""
    class_id: int
    size: tuple[float, float]

    def line_offsets(self):
        """Along the line, from 0 to 1, and below it."""
        x1, y1, x2, y2 = LINE
        along = (self.feet[:, 0] - x1) / (x2 - x1)
        return along, self.feet[:, 1] - (y1 + along * (y2 - y1))

    def crossings(self):
        """Where each is along the line, and whether it is inwards."""
        along, below = self.line_offsets()
        return [(along[i], below[i + 1] > 0) for i in np.flatnonzero(np.diff(below > 0))]

    def zone_depths(self):
        return np.minimum(self.feet - ZONE[:2], ZONE[2:] - self.feet).min(1)

    def is_beyond_doubt(self):
        below, depths = self.line_offsets()[1], self.zone_depths()
        return (
            all(min(abs(along), abs(along - 1)) > 2 * CLEARANCE for along, _ in self.crossings())
            and abs(below[[0, -1]]).min() > CLEARANCE
            and (self.crossings() or abs(below).min() > CLEARANCE)
            and abs(depths.max()) > CLEARANCE
            and depths[[0, -1]].max() < -CLEARANCE
        )


def paths_of(seed, count=24, seconds=20):
    """Each goes from one edge of the picture to the opposite one, in a slight curve."""
    random, paths = np.random.default_rng(seed), []
    while len(paths) < count:
        ends = random.uniform(0.1, 0.95, (2, 2))
        ends[:, int(random.random() < 0.75)] = random.permutation([0.12, 0.98])
        class_id = int(random.random() < 0.3)
        steps = np.linspace(0, 1, round(RATE * random.uniform(4, 8) / (1 + class_id)))[:, None]
        feet = ends[0] + steps * (ends[1] - ends[0]) + np.sin(steps * np.pi) * random.normal(0, 0.02, 2)
        size = np.multiply([(0.06, 0.2), (0.14, 0.18)][class_id], random.uniform(0.7, 1.2))
        path = Path(int(random.integers(seconds * RATE)), feet, class_id, tuple(size))
        if path.is_beyond_doubt():
            paths.append(path)
    return paths


def true_counts(paths):
    inwards = [is_in for path in paths for along, is_in in path.crossings() if 0 < along < 1]
    entered = sum(int(path.zone_depths().max() > 0) for path in paths)
    return {"in": int(sum(inwards)), "out": len(inwards) - int(sum(inwards)), "entered": entered}


def share_hidden(box, by):
    shared = np.minimum(box[2:4], by[2:4]) - np.maximum(box[:2], by[:2])
    return shared.clip(0).prod() / np.subtract(box[2:4], box[:2]).prod()


def sightings_of(paths, seed, every=1, faults=1.0):
    """For every so many frames, the boxes and the numbers of their paths.

    Boxes jitter by 3% of their size, one in twenty is missed, and what is mostly hidden scores too low to be
    reported.
    """
    random, frames = np.random.default_rng(seed), []
    for frame in range(0, max(path.start + len(path.feet) for path in paths), every):
        present = {
            number: np.array(standing_at(*path.feet[frame - path.start], path.class_id, size=path.size))
            for number, path in enumerate(paths)
            if 0 <= frame - path.start < len(path.feet)
        }
        boxes, numbers = [], []
        for number, true in present.items():
            is_hidden = any(
                other[3] > true[3] and share_hidden(true, other) > 0.6 for other in present.values()
            )
            box = true.copy()
            box[:4] += faults * random.normal(0, 0.03, 4) * np.tile(paths[number].size, 2)
            box[:4] = box[:4].clip(0, 1)
            box[4] = 0.18 if is_hidden and faults else random.uniform(0.5, 0.95)
            if random.random() >= faults * 0.05:
                boxes.append(box.tolist())
                numbers.append(number)
        frames.append((boxes, numbers))
    return frames
