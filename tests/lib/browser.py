# SPDX-License-Identifier: LGPL-2.1-or-later
"""Headless Chromium, driven by its DevTools protocol over a pair of pipes. It opens only files."""

import base64
import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any, NamedTuple, Optional

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--remote-debugging-pipe"]

# Notes what the latest drawing has put on a canvas. Each one starts with scale().
SPY = """{
    const context = CanvasRenderingContext2D.prototype, { scale, fillRect, fillText } = context;
    context.scale = function (...all) { window.drawn = { bars: [], labels: [] }; scale.apply(this, all); };
    context.fillRect = function (x, y, width, height) {
        drawn.bars.push([x, y, width, this.fillStyle, this.globalAlpha]);
        fillRect.call(this, x, y, width, height);
    };
    context.fillText = function (text, x, y, room) {
        drawn.labels.push([text, x, y]);
        fillText.call(this, text, x, y, room);
    };
}"""


class Bar(NamedTuple):
    x: float
    y: float
    width: float
    colour: str
    alpha: float


class Label(NamedTuple):
    text: str
    x: float
    y: float


def find() -> Optional[str]:
    return next(filter(None, map(shutil.which, ["chromium-headless-shell", "chromium", "chromium-browser"])), None)


class Browser:
    """One tab. Its events are what the browser has said unasked."""

    def __init__(self, directory: Path) -> None:
        command = [find() or "chromium", *FLAGS, f"--user-data-dir={directory}", *["--no-sandbox"] * (os.geteuid() == 0)]
        self.log = directory.with_suffix(".log")
        self.process = subprocess.Popen(["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >"$0" 2>&1', self.log, *command],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                                        env={**os.environ, "HOME": str(directory)})
        self.unread = b""
        self.serials = itertools.count(1)
        self.events: list[dict[str, Any]] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Network", "Runtime", "Log":
            self.call(f"{domain}.enable")
        self.call("Page.addScriptToEvaluateOnNewDocument", source=SPY)
        self.resize(1200, 700)

    def close(self) -> None:
        """It exits when its pipe is closed. Its helpers hold the other one until they have too."""
        self.process.communicate()

    def receive(self) -> dict[str, Any]:
        assert self.process.stdout
        while b"\0" not in self.unread:
            more = self.process.stdout.read(1 << 20)
            assert more, f"the browser has exited: {self.log.read_text()[-2000:]}"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message: dict[str, Any] = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params: Any) -> Any:
        assert self.process.stdin
        serial = next(self.serials)
        request = {"id": serial, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != serial:
            pass
        assert "result" in message, message
        return message["result"]

    def heard(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate(self, expression: str) -> Any:
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def settle(self) -> None:
        """Returns once the page has dealt with any scrolling and resizing."""
        self.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def open(self, path: Path) -> None:
        loads = len(self.heard("Page.loadEventFired"))
        self.call("Page.navigate", url=path.as_uri())
        while len(self.heard("Page.loadEventFired")) == loads:
            self.receive()
        self.settle()

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale, mobile=False)
        self.settle()

    def prefer(self, scheme: str) -> None:
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.settle()

    def press(self, *keys: str) -> None:
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=key if len(key) == 1 else "")
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)
        self.settle()

    def hover(self, x: float, y: float) -> None:
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        self.settle()

    def click(self, x: float, y: float) -> None:
        for kind in "mouseMoved", "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        self.settle()

    def corner_of(self, element: str) -> tuple[float, float]:
        box = self.evaluate(f"document.getElementById('{element}').getBoundingClientRect().toJSON()")
        return box["x"], box["y"]

    def text_of(self, element: str) -> str:
        """As it is shown, so it is empty if the element is hidden."""
        return str(self.evaluate(f"(e => e.checkVisibility() ? e.innerText : '')(document.getElementById('{element}'))"))

    def bars(self) -> list[Bar]:
        return [Bar(*bar) for bar in self.evaluate("drawn.bars")]

    def labels(self) -> list[Label]:
        return [Label(*label) for label in self.evaluate("drawn.labels")]

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
