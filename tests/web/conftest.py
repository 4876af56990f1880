from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.filming import jpeg
from tests.support.processes import program

expect.set_options(timeout=30_000)


@pytest.fixture
def browse(tmp_path):
    """Opens a page in Chromium. `camera` is frames at 30 a second, which it loops over, or None for a refusal."""
    with sync_playwright() as playwright, ExitStack() as stack:

        def open_page(url, camera=None, size=(1200, 800), **context):
            # Only this machine can be named, so nothing that the page or the browser asks for goes elsewhere.
            flags = ["--host-resolver-rules=MAP insecure.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
            flags += ["--no-proxy-server", "--use-fake-device-for-media-stream"]
            if camera:
                (tmp_path / "camera.mjpeg").write_bytes(b"".join(map(jpeg, camera)))
                flags += [
                    "--use-fake-ui-for-media-stream",
                    f"--use-file-for-fake-video-capture={tmp_path}/camera.mjpeg",
                ]
            else:
                flags += ["--deny-permission-prompts"]
            browser = stack.enter_context(playwright.chromium.launch(executable_path=program("chromium"), args=flags))
            page = browser.new_page(viewport=dict(zip(("width", "height"), size, strict=True)), **context)
            page.requested = []
            page.on("request", lambda request: page.requested.append(request.url))
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.on("console", lambda message: "Security Policy" in message.text and errors.append(message.text))
            page.goto(str(url))
            return page

        errors = []
        yield open_page
    assert errors == []
