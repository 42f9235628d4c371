import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from helpers import BUILD, ROOT, RUNTIMES, call, colour_model, fixed_model, lines_of, picture


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved since."""
    folder = tmp_path_factory.mktemp("package")
    call("cmake", "--install", BUILD, "--prefix", folder / "first")
    yield (folder / "first").rename(folder / "moved here")
    shutil.rmtree(folder)


def test_a_moved_installation_uses_only_its_own_files(prefix, monkeypatch):
    monkeypatch.setenv("LD_DEBUG", "files")
    for runtime in RUNTIMES:
        done = call(prefix / "bin/inferry", "run", "-m", colour_model(), picture(), "-r", runtime, "--strict")
        assert lines_of(done.stdout)[0]["runtime"] == f"{runtime}:cpu"
        assert str(ROOT) not in done.stderr
    assert (prefix / "include/inferry/rknn_template/rknn_infer_api.h").is_file()
    vendors = [file for name in ("librknnrt*", "libSNPE*", "libQnn*") for file in prefix.rglob(name)]
    assert [file.parent.name for file in vendors] == ["empty"]  # For plugins that link it and call nothing.


def test_the_examples_build_against_it_and_run(prefix):
    call("cmake", "-S", ROOT / "examples", "-B", "examples", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", "examples", "--target", "detect", "feed", "tensors", "csv")
    detector = fixed_model({"y": np.float32([[[16, 32, 48, 56, 0.5, 0]]])}, path="detector.onnx")
    assert call("examples/detect", detector, picture()).stdout.startswith("0 0.5 at 16,32\n")
    assert call("examples/tensors", colour_model(), "mean").stdout == "float32 [1,3], starting with 0.5\n"
    assert len(lines_of(call("examples/feed", "model.onnx").stdout)) == 5


def test_a_new_plugin_builds_and_runs_as_it_says(prefix, monkeypatch):
    monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=":")
    monkeypatch.setenv("CMAKE_GENERATOR", "Ninja")
    said = call("inferry", "new-plugin", "my plugins/gate").stdout
    *build, use = [line.strip().replace("MODEL", colour_model()) for line in said.splitlines()[1:]]
    for line in build:
        call("sh", "-c", line)
    assert [result["frame"] for result in lines_of(call("sh", "-c", use).stdout)] == [0, 1, 2]
    assert "exists already" in call("inferry", "new-plugin", "my plugins/gate", status=1).stderr


def test_the_exported_symbols_are_the_promised_ones():
    listed = call(
        "nm",
        "--dynamic",
        "--defined-only",
        "--demangle",
        "--format=just-symbols",
        BUILD / "lib/libinferry.so",
    ).stdout
    names = {re.sub(r"\[abi:\w+\]|\(.*", "", line) for line in listed.splitlines()}
    assert sorted(names) == (Path(__file__).parent / "exported_symbols.txt").read_text().splitlines()


def test_pkg_config_builds_a_c_plugin_and_a_program(prefix, monkeypatch):
    monkeypatch.setenv("PKG_CONFIG_PATH", str(next(prefix.glob("lib*/pkgconfig"))))

    def flags(*question):
        return shlex.split(call("pkg-config", *question).stdout)

    plugin = ROOT / "examples/plugins/csv.c"
    call("cc", "-shared", "-fPIC", plugin, "-o", "csv.so", *flags("--cflags", "--libs", "inferry-plugin"))
    detector = fixed_model({"y": np.float32([[[16, 32, 48, 56, 0.5, 0]]])}, path="detector.onnx")
    assert (
        '"picture.png","0",0,0.500'
        in call(prefix / "bin/inferry", "run", "-m", detector, picture(), "-p", "./csv.so").stdout
    )

    Path("main.cpp").write_text(
        "#include <inferry/devices.h>\nint main() { return inferry::version().empty(); }"
    )
    call("c++", "-std=c++20", "main.cpp", *flags("--cflags", "--libs", "inferry"))


SHELLS = {
    "bash": """source "$0/share/bash-completion/completions/inferry"; read -ra COMP_WORDS <<< "$1"
        [[ $1 != *" " ]] || COMP_WORDS+=(""); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _inferry inferry; printf '%s\\n' "${COMPREPLY[@]}" """,
    "fish": "source $argv[1]/share/fish/vendor_completions.d/inferry.fish; complete -C $argv[2] | cut -f1",
    "zsh": """_describe() { print -l -- ${offers%%:*} }; _files() { }; words=("${(@s: :)1}"); CURRENT=$#words
        source "$0/share/zsh/site-functions/_inferry" """,
}


@pytest.mark.parametrize("shell", SHELLS)
def test_shells_complete_commands_flags_and_choices(prefix, monkeypatch, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is absent; `scripts/setup.sh packages` installs it")
    monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=":")

    def offers(line):
        return set(call(shell, "-c", SHELLS[shell], prefix, f"inferry {line}").stdout.split())

    assert offers("") >= {"run", "convert", "new-plugin"}
    assert offers("run -m x.onnx --as-") == {"--as-exported"}
    assert offers("convert --to ") == {"int8", "rknn", "dlc"}
    assert offers("run --profile p") == {"power-saving"}
    assert offers("bench -r openv") == {"openvino"}
    assert offers("run --labels ") <= {path.name for path in Path().iterdir()}
