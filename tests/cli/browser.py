"""Chromium, driven through its DevTools pipe. It can reach nothing but loopback."""

import base64
import itertools
import json
import subprocess
from pathlib import Path

from servers import wait_for

COMMAND = [
    *["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-proxy-server", "--no-first-run"],
    *["--disable-background-networking", "--disable-component-update", "--user-data-dir=profile"],
    *["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-pipe", "about:blank"],
]


class Browser:
    def __init__(self, site):
        # It takes commands on descriptor 3, and answers on 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", *COMMAND]
        self.process = site.start("chromium.log", *shell, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        site.callback(self.close)
        self.numbers, self.unread, self.session, self.faults = itertools.count(1), b"", {}, []
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", **target, flatten=True)
        self.send("Runtime.enable")

    def close(self):
        self.process.stdin.close()
        self.process.wait(timeout=60)

    def send(self, method, **parameters):
        number = next(self.numbers)
        request = {"id": number, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            while b"\0" not in self.unread:
                more = self.process.stdout.read1()
                assert more, Path("chromium.log").read_text()
                self.unread += more
            text, self.unread = self.unread.split(b"\0", 1)
            message = json.loads(text)
            if message.get("method") == "Runtime.exceptionThrown":
                self.faults.append(message["params"])
            if message.get("id") == number:
                assert "result" in message, message
                return message["result"]

    def resize(self, width, height, is_phone=False):
        self.send(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=is_phone,
        )
        self.send("Emulation.setTouchEmulationEnabled", enabled=is_phone)

    def value(self, script):
        answer = self.send("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def until(self, selector, test="true"):
        """Waits until `test` holds for `it`, the first element that matches."""
        return wait_for(lambda: self.value(f"(it => it && ({test}))(document.querySelector({selector!r}))"))

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({selector!r})].map(it => it.innerText)")

    def place(self, selector, x=0.5, y=0.5):
        """That fraction of the element, in the window."""
        left, top, width, height = self.until(
            selector,
            "it.scrollIntoView({block: 'nearest'}), (r => [r.x, r.y, r.width, r.height])(it.getBoundingClientRect())",
        )
        return {"x": left + x * width, "y": top + y * height}

    def drag(self, start, end=None):
        """With the mouse. Without an end it is a click."""
        for kind, place in (("Pressed", start), ("Moved", end or start), ("Released", end or start)):
            self.send("Input.dispatchMouseEvent", type=f"mouse{kind}", button="left", clickCount=1, **place)

    def click(self, selector):
        self.drag(self.place(selector))

    def touch(self, place):
        self.send("Input.dispatchTouchEvent", type="touchStart", touchPoints=[place])
        self.send("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def drop(self, file, selector):
        data = {"items": [], "files": [str(Path(file).resolve())], "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            self.send("Input.dispatchDragEvent", type=kind, data=data, **self.place(selector))

    def screenshot(self, file):
        """For whoever looks into the test's folder."""
        Path(file).write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))
