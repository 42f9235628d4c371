"""Makes the docs' pictures with inferry, from scikit-image's CC0 photos, a drawn street and the demo's DETR."""

import os
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from browser import Browser
from helpers import BUILD, INFERRY, PHOTOS, ROOT, call, ffmpeg, inferry
from servers import Site, Watcher

MODEL = BUILD / "demo/detr-resnet-50.onnx"
IMAGES = ROOT / "docs/images"
GAP = 8
PATIENTLY = ["--worker-timeout", "600"]  # DETR is slow on a busy machine.


def keep(name: str, *files: str) -> None:
    """Side by side, at the first one's height."""
    parts = [Image.open(file).convert("RGB") for file in files]
    height = parts[0].height
    parts = [part.resize((part.width * height // part.height, height)) for part in parts]
    whole = Image.new("RGB", (sum(part.width + GAP for part in parts) - GAP, height), "white")
    left = 0
    for part in parts:
        whole.paste(part, (left, 0))
        left += part.width + GAP
    whole.save(IMAGES / name, quality=78, optimize=True, progressive=True)


def detections() -> None:
    Image.open(PHOTOS / "chelsea.png").resize((600, 400), Image.Resampling.LANCZOS).save("cat.png")
    inferry("run", "-m", MODEL, "photo.jpg", "-o", "right.png")
    inferry("run", "-m", MODEL, "cat.png", "-o", "cat-found.png")
    inferry("run", "-m", MODEL, "photo.jpg", "--mean", 0, "--std", 1, "-o", "wrong.png")
    keep("detection.jpg", "right.png")
    keep("banner.jpg", "right.png", "cat-found.png")
    keep("wrong-results.jpg", "right.png", "wrong.png")


def counting(site: Site, browser: Browser) -> None:
    call(sys.executable, ROOT / "examples/demo/make_street.py", "street.gif")
    ffmpeg("-i", "street.gif", "-pix_fmt", "yuv444p", "street.y4m")
    os.mkfifo("camera")  # The page shows a source only while it lasts.
    Path("gate.toml").write_text(
        '[[source]]\nname = "gate"\npath = "camera"\nline.gate = [0.5, 0.98, 0.5, 0.25]\n'
    )
    options = ["--agnostic", "--events", "--serve", 0, "-o", "counted.mp4", *PATIENTLY]
    run = site.watch("-m", MODEL, "--config", "gate.toml", *options)
    with Path("camera").open("wb", buffering=0) as camera:
        feeding = site.start("cat.log", "cat", "street.y4m", stdout=camera)
        browser.resize(1100, 590)
        browser.send("Page.navigate", url=run.url())
        while run.metric("frames_processed_total") < 11:
            time.sleep(1)
        browser.until("#events li:nth-child(6) img", "it.naturalWidth > 0")
        browser.until("img", "[...document.images].some(one => one.naturalWidth >= 640)")
        browser.screenshot("live-view.png")
        feeding.wait()
    run.process.wait()
    keep("live-view.jpg", "live-view.png")
    keep("counting.jpg", ffmpeg("-i", "counted.mp4", "-update", 1, "last.png"))


def serving(site: Site, browser: Browser) -> None:
    Path("inferry.log").unlink(missing_ok=True)
    server = Watcher(
        site.start("inferry.log", INFERRY, "serve", "-m", MODEL, "--port", 0, "--workers", 1, *PATIENTLY)
    )
    browser.resize(800, 730)
    browser.send("Page.navigate", url=server.url())
    browser.until("#health", "it.innerText === 'ok'")
    browser.drop("photo.jpg", "#drop")
    browser.until("#answer", "it.naturalWidth > 0")
    browser.screenshot("serve.png")
    keep("serve.jpg", "serve.png")


def main() -> None:
    wanted = sys.argv[1:] or ["detections", "counting", "serving"]
    with tempfile.TemporaryDirectory() as folder, Site() as site:
        os.chdir(folder)
        os.environ["XDG_STATE_HOME"] = folder
        Image.open(PHOTOS / "coffee.png").save("photo.jpg")
        if "detections" in wanted:
            detections()
        browser = Browser(site) if wanted != ["detections"] else None
        for name, make in (("counting", counting), ("serving", serving)):
            if name in wanted:
                make(site, browser)


if __name__ == "__main__":
    main()
