"""Follows a guide as its reader would: block by block, in one folder.

    ```sh        is run by bash. What it exports stays set.
    ```console   has commands after "$ ", each with lines that it must print, in order. "..." is any text.
    ```python    is joined with the guide's others and run at the end. It must print the ```text blocks.

A block after "Save this as `NAME`:" is written to that file. A line `<!-- test: NOTE -->` before a block changes how it is run:
"not run, since ...", "needs ...", "keeps running", "until it shows" or "exits with 1".
"""

import os
import pty
import re
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from helpers import ROOT
from servers import free_port, is_listening, text_of, wait_for

GUIDES = ROOT / "docs/guides"
BLOCK = re.compile(
    r"(?:as `(?P<file>[^`]+)`:\n\n|^<!-- test: (?P<note>[^\n]*) -->\n)?^```(?P<kind>\w*)\n(?P<text>.*?)^```",
    re.MULTILINE | re.DOTALL,
)
NOTES = re.compile(r"|not run, since .+|needs .+|keeps running|until it shows|exits with 1")
NUMBER = re.compile(r"\d+(?:\.\d+)?")


@dataclass
class Block:
    kind: str
    text: str
    file: str
    note: str


def blocks_of(name):
    found = BLOCK.finditer((GUIDES / f"{name}.md").read_text(encoding="utf-8"))
    return [Block(**block.groupdict("")) for block in found]


def is_shown_by(shown, printed, is_real):
    """Runtimes round differently, and a stand-in has scores of its own."""
    parts = [re.escape(part).replace(r"\ ", " ") for part in NUMBER.split(shown)]
    pattern = f"({NUMBER.pattern})".join(parts).replace(r"\.\.\.", ".*")
    if not (found := re.fullmatch(re.sub(" +", " *", pattern), printed)):
        return False
    pixels = 8 if shown.startswith("  ") else 0
    return all(
        abs(float(one) - float(other)) <= (pixels if "." not in one else 0.08 if is_real else 1)
        for one, other in zip(NUMBER.findall(shown), found.groups(), strict=True)
    )


def first_missing(shown, printed, is_real):
    lines = iter(printed.splitlines())
    for line in shown.splitlines():
        is_table_row = line.startswith("  ")
        if (is_real or not is_table_row) and not any(is_shown_by(line, one, is_real) for one in lines):
            return line
    return None


class Reader:
    """`has` are the things that blocks may need. With `is_real`, the models are those that the guide names."""

    def __init__(self, site, is_real):
        self.site, self.is_real = site, is_real
        self.has, self.exports, self.port = set(), "", free_port()
        self.replaced = {"8080": str(self.port)}

    def follow(self, name):
        program = expected = ""
        servers = []
        for block in blocks_of(name):
            assert NOTES.fullmatch(block.note), block.note
            text = block.text
            for old, new in self.replaced.items():
                text = text.replace(old, new)
            if (
                block.note.startswith(("not run", "needs"))
                and block.note.removeprefix("needs ") not in self.has
            ):
                continue
            assert ".example" not in text, "the tests talk only to their own servers"
            if block.file:
                Path(block.file).write_text(text)
            elif block.kind == "python":
                program += text
            elif block.kind == "text":
                expected += text
            elif block.note == "keeps running":
                servers.append(self.start(text))
            else:
                self.type(text, block)
        if program:
            Path("guide.py").write_text(program)
            self.run("python guide.py", expected)
        for server in servers:
            server.send_signal(signal.SIGINT)
            assert server.wait(timeout=120) == 0, text_of("server.log")

    def type(self, text, block):
        assert block.kind in ("sh", "console"), block
        steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)
        for command, shown in steps if block.kind == "console" else [(text, "")]:
            if block.note == "until it shows":
                wait_for(
                    lambda c=command, s=shown: not first_missing(s, self.terminal(c)[1], self.is_real), 180
                )
            else:
                self.run(command, shown, status=int(block.note == "exits with 1"))
        self.exports += "".join(re.findall(r"^export .*\n", text, re.MULTILINE))

    def start(self, text):
        *before, last = text.splitlines()
        script = "\n".join([self.exports, *before, f"exec {last}"])
        server = self.site.start("server.log", "bash", "-ec", script)
        wait_for(lambda: is_listening(self.port) or server.poll() is not None, 180)
        assert server.poll() is None, text_of("server.log")
        return server

    def run(self, command, shown, status=0):
        ended, printed = self.terminal(command)
        print(f"$ {command}\n{printed}")
        assert ended == status
        assert first_missing(shown, printed, self.is_real) is None

    def terminal(self, command):
        """Results go to a terminal, where they are a table. The log comes after them, without progress bars."""
        ours, its = pty.openpty()
        script = ["bash", "-o", "pipefail", "-ec", self.exports + command]
        with (
            Path("command.log").open("wb") as log,
            subprocess.Popen(script, stdin=subprocess.DEVNULL, stdout=its, stderr=log) as process,
        ):
            os.close(its)
            printed = b""
            try:
                while more := os.read(ours, 65536):
                    printed += more
            except OSError:  # That is how a terminal ends.
                pass
            os.close(ours)
        return process.returncode, printed.decode(errors="replace").replace("\r\n", "\n") + text_of(
            "command.log"
        )
