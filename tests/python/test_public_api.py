"""Every line of public_api.txt is promised for ever, so it may only grow."""

import dataclasses
import inspect
from pathlib import Path

import pytest

import inferry
from helpers import colour_model


def parameters_of(function):
    bare = [one.replace(annotation=one.empty) for one in inspect.signature(function).parameters.values()]
    return str(inspect.Signature(bare))


def members_of(kind):
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    own = [name for base in kind.__mro__ if base.__module__.startswith("inferry") for name in vars(base)]
    set_by_init = vars(inferry.Session(inferry.Model(colour_model()))) if kind is inferry.Session else []
    return sorted({name for name in (*fields, *own, *set_by_init) if not name.startswith("_")})


def public_api():
    for name in inferry.__all__:
        thing = getattr(inferry, name)
        is_called = name in ("Input", "Model", "Pipeline", "Session") or inspect.isfunction(thing)
        yield name + (parameters_of(thing) if is_called else "")
        for member in members_of(thing) if inspect.isclass(thing) else ():
            value = getattr(thing, member, None)
            is_method = inspect.isfunction(value) or inspect.ismethod(value)
            yield f"{name}.{member}{parameters_of(value) if is_method else ''}"


def test_the_public_names_and_parameters_are_those_that_are_promised():
    assert list(public_api()) == Path(__file__).with_name("public_api.txt").read_text().splitlines()


def test_rays_too():
    ray = pytest.importorskip("inferry.ray", exc_type=ImportError)
    assert ray.__all__ == ["Summary", "run"]
    assert members_of(ray.Summary) == ["failed", "inputs", "processed", "skipped"]
    assert parameters_of(ray.run) == (
        "(model, sources, output, *, format='parquet', cpus_per_actor=1, gpus_per_actor=0, actors=None, "
        "pictures_per_task=256, retry_errors=False, **options)"
    )
