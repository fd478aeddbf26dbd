"""Drives the console in a real browser. Whatever it logs as an error fails the test."""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.service import PATIENCE_S, missing

expect.set_options(timeout=PATIENCE_S * 1000 / 2)


@contextmanager
def chromium():
    """Playwright holds the thread's event loop while this is open, so no async test can run."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("Chromium is not installed: run `make browser`")
    with sync_playwright() as playwright:
        # Names resolve to nothing, so that neither a page nor the browser can reach another host.
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(
            executable_path=Path(__file__).with_name("steady_chromium.py"),
            args=[only_loopback, "--no-proxy-server"],
            env={**os.environ, "CHROMIUM": program},
        )
        yield browser
        browser.close()


class Console:
    """One person's browser window. `page` is Playwright's."""

    def __init__(self, browser, address, **options):
        options = {"viewport": {"width": 1360, "height": 820}, "locale": "en-GB", **options}
        self.address = address
        self.context = browser.new_context(base_url=address, **options)
        self.context.set_default_timeout(PATIENCE_S * 1000 / 2)
        self.page = self.context.new_page()
        self.errors = []
        self._refusals = set()
        self.page.on("console", self._note)
        self.page.on("pageerror", lambda error: self.errors.append(error.stack or error.message))

    def sign_in(self, client, path="/"):
        """With the client's key, without going through the form."""
        assert self.context.request.post("/api/v1/session", data={"key": client.key}).ok
        self.page.goto("about:blank")
        return self.open(path)

    def open(self, path):
        self.page.goto(f"/#{path}")
        return self.page

    def allow_refusals(self, *statuses):
        """The browser logs each 4xx as an error, even one that the test means to provoke."""
        self._refusals.update(map(str, statuses))

    def press(self, name, role="button"):
        """In the open dialog, if there is one."""
        self._top().get_by_role(role, name=name, exact=True).click()

    def fill(self, label, text):
        self._top().get_by_label(label, exact=True).filter(visible=True).fill(text)

    def drop(self, target, *paths):
        """Drags files in from outside the browser, and lets go of them over the target."""
        box, session = target.bounding_box(), self.context.new_cdp_session(self.page)
        place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for step in "dragEnter", "dragOver":
            session.send("Input.dispatchDragEvent", {"type": step, "data": data, **place})
        expect(self.page.locator(".dropping")).to_be_visible()
        session.send("Input.dispatchDragEvent", {"type": "drop", "data": data, **place})

    def sees(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def close(self):
        self.context.close()
        assert not self.errors, "\n".join(self.errors)

    def _top(self):
        return self.page.locator("body:not(:has(dialog[open])), dialog[open]").last

    def _note(self, message):
        refusal = re.match(r"Failed to load resource: .* status of (\d+)", message.text)
        if message.type == "error" and not (refusal and refusal[1] in self._refusals):
            self.errors.append(f"{message.text} ({message.location['url']})")
