"""The live view's counts, events, sketches and place for a picture, by its routes and in a browser."""

import io
import json
from pathlib import Path

import pytest
from PIL import Image

from browser import Browser
from helpers import INFERRY, counters, ffmpeg, frames_in, inferry
from servers import Watcher, footage, site_fixture, spot_model  # noqa: F401

MARKUP = "<img src=x onerror=document.title++>"


def way_down(frames):
    """Something red waits, comes down within a second, and stays."""
    return footage(
        "down.mp4", lambda frame: [(0, 0.9, 0.4, min(max(frame - 40, 0) / 50, 0.6))], frames, size=256
    )


def watch_a_crossing(site, frames=750):
    Path("site.toml").write_text(
        f'[[source]]\nname = "gate"\npath = "{way_down(frames)}"\nlive = true\nfps = 12.5\n'
        f'line."{MARKUP}" = [0, 0.5, 1, 0.5]\nzone.yard = [0.1, 0.7, 0.9, 1]\n'
    )
    options = ["--events", "--clips", "clips/", "--clip-after", 0.5, "--totals", "totals", "--serve", 0]
    return site.watch("-m", spot_model(), "--config", "site.toml", *options)


def test_the_pages_routes_give_counts_and_recent_events_with_snapshots_and_clips(site):
    watcher = watch_a_crossing(site)

    def events():
        return json.loads(watcher.get("events")[1])

    watcher.wait_for(lambda: len(events()) == 3 and all(event["clip"] for event in events()))
    assert [(event["number"], event["event"]) for event in events()] == [
        (3, "entered"),
        (2, "crossed"),
        (1, "appeared"),
    ]
    (source,) = json.loads(watcher.get("status")[1])["sources"]
    assert (source["lines"], source["zones"]) == (
        {MARKUP: {"in": 1, "out": 0}},
        {"yard": {"entered": 1, "now": 1}},
    )
    assert 0 < source["sampled"] <= source["dropped"]
    for name in ("2.jpg", "2-small.jpg"):
        assert Image.open(io.BytesIO(watcher.get(f"events/{name}")[1])).size == (256, 256)
    watcher.wait_for(lambda: b"mdat" in watcher.get("events/2.mp4")[1])
    Path("fetched.mp4").write_bytes(watcher.get("events/2.mp4")[1])
    assert frames_in("fetched.mp4") > 0
    for path in ("", "0.jpg", "4.jpg", "2", "2.png", ".jpg", "-1.jpg", "99999999999999999999.mp4"):
        assert watcher.get(f"events/{path}")[0] == 404


def assert_fits(browser, width):
    assert browser.value("[innerWidth, document.documentElement.scrollWidth]") == [width, width]


@pytest.mark.slow
def test_a_browser_shows_counts_and_events_and_what_is_drawn_there_counts(site):
    browser = Browser(site)
    watcher = watch_a_crossing(site, 3000)
    browser.resize(1280, 800)
    browser.send("Page.navigate", url=watcher.url())
    browser.until("#events li:nth-child(3)")
    browser.until(".counts", r"/1\snow/.test(it.innerText)")
    assert [" ".join(text.split()) for text in browser.texts(".counts li")] == [
        f"{MARKUP} 1 in 0 out",
        "yard 1 now 1 entered",
    ]
    assert browser.texts("#events .what") == [
        "red #1 entered yard",
        f"red #1 crossed {MARKUP}, in",
        "red #1 appeared",
    ]
    assert "sampled out" in browser.texts(".figures")[0]
    browser.until("#events img", "it.naturalWidth")

    browser.click("#events .snapshot")
    browser.until("dialog[open] img", "it.naturalWidth === 256")
    browser.click("dialog button")
    browser.until("#events .clip", "!it.hidden")
    browser.click("#events .clip")
    browser.until("dialog[open] video", "it.videoWidth === 256 && it.currentTime > 0")
    browser.click("dialog button")

    # The picture is square, and lies in the middle of its wider element.
    browser.until(".draw", "!it.disabled")
    browser.click(".draw[value=line]")
    browser.drag(browser.place("svg", 0.95, 0.6), browser.place("svg", 0.05, 0.6))
    browser.click(".flip")
    browser.send("Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])
    browser.click(".copy")
    browser.until(".copy", "it.innerText === 'Copied'")
    line = browser.value("navigator.clipboard.readText()")
    assert line == "line.line1 = [0, 0.6, 1, 0.6]"
    browser.screenshot("desktop.png")

    browser.resize(360, 740, is_phone=True)
    browser.click(".draw[value=zone]")
    for corner in ((0.2, 0.7), (0.8, 0.7), (0.8, 0.95), (0.2, 0.95)):
        browser.touch(browser.place("svg", *corner))
    browser.until("svg", "it.querySelectorAll('circle').length === 4")
    (zone,) = browser.texts(".toml")
    assert_fits(browser, 360)
    browser.screenshot("phone.png")
    assert (browser.value("document.title"), browser.faults) == ("inferry", [])

    Path("drawn.toml").write_text(f'[[source]]\npath = "down.mp4"\nmax_frames = 100\n{line}\n{zone}\n')
    inferry("run", "-m", "spots.onnx", "--config", "drawn.toml", "--stats", "drawn.json")
    (source,) = counters("drawn.json")
    assert (source["lines"], source["zones"]) == (
        {"line1": {"in": 1, "out": 0}},
        {"zone1": {"entered": 1, "now": 1}},
    )


@pytest.mark.slow
def test_a_picture_that_is_dropped_on_a_servers_page_gets_its_answer(site):
    photo = ffmpeg("-i", way_down(1), "photo.jpg")
    Path("notes.txt").write_text("no picture")
    command = [
        INFERRY,
        "serve",
        "-m",
        spot_model((MARKUP, "green", "blue")),
        "--port",
        0,
        "--token",
        "s3cret",
    ]
    server, browser = Watcher(site.start("inferry.log", *command)), Browser(site)
    browser.resize(360, 740, is_phone=True)
    browser.send("Page.navigate", url=server.url() + "?token=s3cret")
    browser.until("#health", "it.innerText === 'ok'")
    browser.drop(photo, "#drop")
    browser.until("#answer", "it.naturalWidth === 256")
    assert browser.texts("#found") == [f"1 \N{MULTIPLICATION SIGN} {MARKUP}"]
    assert_fits(browser, 360)
    browser.screenshot("phone.png")
    browser.drop("notes.txt", "#drop")
    assert browser.until("#found.failed", "it.innerText").startswith("notes.txt: ")
    assert (browser.value("document.title + location.search"), browser.faults) == ("inferry", [])
