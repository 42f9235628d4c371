"""The limits on sources, and runs of ten times the usual size. bench/scale.py measures how those grow."""

import os
import resource
from pathlib import Path

import pytest

from faults import files_under
from helpers import capped, colour_model, counters, error_of, picture, run, video


@pytest.mark.parametrize(
    ("line", "count", "flags", "limit"),
    [
        ("picture.png", 2_000_001, [], "2000000 files"),
        ("clip.mp4", 100_001, [], "100000 videos and streams"),
        ("clip.mp4", 1025, ["--live"], "1024 cameras, pipes and other live sources"),
    ],
)
def test_too_many_sources_are_refused_before_any_is_read(line, count, flags, limit):
    Path(line).touch()
    Path("list.txt").write_text(f"{line}\n" * count)
    arguments = ["run", "-m", colour_model(), "list.txt", "-o", "out.jsonl", *flags]
    assert f"limit of {limit}; split it" in error_of(*arguments, status=2, preexec_fn=capped(1000, 10))
    assert not Path("out.jsonl").exists()


def test_a_huge_file_is_not_taken_for_a_list_or_a_text():
    Path("huge.txt").touch()
    os.truncate("huge.txt", 50 << 30)
    arguments = ["run", "-m", colour_model()]
    assert "256 MiB" in error_of(*arguments, "huge.txt", status=2, preexec_fn=capped(1000, 10))
    assert "16 MB" in error_of(*arguments, "--config", "huge.txt", preexec_fn=capped(1000, 10))


def test_160_live_sources_need_no_more_than_the_usual_descriptors():
    clip = video(frames=2, size="16x16", rate=2)
    arguments = [*[clip] * 160, "--live", "-o", "out/", "--stats", "stats.json"]
    run(
        colour_model(),
        *arguments,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)),
    )
    assert [source["read"] for source in counters()] == [2] * 160
    assert len(files_under("out")) == 160


@pytest.mark.slow
def test_a_folder_of_100000_pictures():
    originals = [picture(f"{number}.jpg", size=(8, 8)) for number in range(200)]
    Path("many").mkdir()
    names = [f"many/{number:06}.jpg" for number in range(100_000)]
    for number, name in enumerate(names):
        os.link(originals[number % 200], name)  # Links are far quicker to make and remove than files.
    results = run(colour_model(), "many", "--stats", "stats.json", preexec_fn=capped(1000, 120))
    assert [result["source"] for result in results] == names
