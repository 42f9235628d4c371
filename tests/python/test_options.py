"""Each row of the table of options is a flag, a completion, a key of run files and a keyword argument."""

import inspect
import re
from pathlib import Path

import pytest

import inferry
from helpers import ROOT, error_of
from helpers import inferry as command

PARTS = ("option_table", "counting_options", "filter_options", "serving_options")
TABLE = "".join((ROOT / f"src/config/{part}.cpp").read_text() for part in PARTS)
ROWS = re.findall(r'\{(\w+), "(\w+)", "([^"]*)",', TABLE)
FLAGS = {key: value for group, key, value in ROWS if group != "cascade"}
CASCADE_KEYS = [key for group, key, _ in ROWS if group == "cascade"]


def flag_of(key):
    return "--" + key.replace("_", "-")


def offers(*words):
    return [line.split("\t")[0] for line in command("__complete", "run", *words).stdout.splitlines()]


def refusal(run_file, **options):
    Path("run.toml").write_text(run_file)
    with pytest.raises(inferry.Error) as caught:
        inferry.Pipeline.from_file("run.toml", **options)
    return caught.value


def test_the_rows_are_the_flags_that_are_completed():
    own = {"--help", "--model", "--output", "--config", "--verbose", "--quiet"}
    assert [flag for flag in offers("--") if flag not in own] == [flag_of(key) for key in FLAGS]
    assert offers("--align", "") == ["center", "top-left"]


@pytest.mark.parametrize("key", FLAGS)
def test_a_flag_a_file_and_python_read_a_value_alike(key):
    """Most options refuse the value, and say what they expect. The others get as far as a missing file."""
    value = "?" if FLAGS[key] else "true"
    model = "model = 'gone.onnx'\n"
    in_python = refusal(model, **{key: value})
    assert re.match(rf"{key}: expected |gone\.onnx: |\?: |.*\"\?\"", str(in_python))
    assert str(refusal(f"{model}{key} = '{value}'")).removeprefix("run.toml:2: ") == str(in_python)

    flag = [flag_of(key), value] if FLAGS[key] else [flag_of(key)]
    if key == "reload":  # It needs a file to follow.
        Path("empty.toml").touch()
        flag += ["--config", "empty.toml"]
    status = 2 if isinstance(in_python, inferry.UsageError) else 1
    assert error_of("run", "-m", "gone.onnx", *flag, status=status) == f"inferry: error: {in_python}"


@pytest.mark.parametrize("key", CASCADE_KEYS)
def test_a_cascades_keys_are_in_files_and_in_python(key):
    in_file = refusal(f"[[model]]\npath = 'gone.onnx'\nthen = {{ path = 'b.onnx', {key} = {{}} }}")
    assert f"{key}: expected " in str(in_file)
    assert key in inspect.signature(inferry.Model.then).parameters


def test_a_key_is_refused_where_it_has_no_effect(colours):
    inferry.Pipeline(colours, conf=None, strict=False, classes=[])
    with pytest.raises(inferry.UsageError, match=r"^agnostic: .*Model\.with_recipe\(\)$"):
        inferry.Pipeline(colours, agnostic=False)
    with pytest.raises(inferry.UsageError, match=r"^fps: .*Pipeline\(\) or add_source\(\)$"):
        colours.with_recipe(fps=5)
    Path("recipe.toml").write_text("top_k = 1")
    assert colours.with_recipe(recipe_file="recipe.toml").recipe["top_k"] == 1
