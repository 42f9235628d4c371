"""What -m may be given."""

from pathlib import Path

import pytest

from helpers import capped, colour_model, error_of, picture, run, video


@pytest.mark.parametrize(
    ("path", "cause"), [("clip.mp4", "a picture or video"), ("/dev/zero", "not a model")]
)
def test_what_is_no_model_is_refused_without_being_read(path, cause):
    with Path(video()).open("ab") as clip:
        clip.truncate(20 << 30)
    assert cause in error_of("run", "-m", path, picture(), preexec_fn=capped(500, 5))


def test_a_model_may_come_through_a_pipe():
    model = Path(colour_model(metadata={"padding": "x" * 10_000})).read_bytes()
    (result,) = run("/dev/stdin", picture(colour=(0, 200, 0)), input=model)
    assert result["classes"][0]["class"] == 1
