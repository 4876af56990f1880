import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.support.filming import held
from tests.support.processes import ROOT, serving
from tests.web.camera import controlled_camera

PHOTO, CLIP = ROOT / "examples/L.jpg", ROOT / "examples/BLV.mp4"
DROPPING = """bytes => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([new Uint8Array(bytes)], "photo"));
    return transfer;
}"""
AFTER_60_FRAMES = """async () => {
    const camera = document.getElementById("live");
    for (let count = 0; count < 60; count++) await new Promise((done) => camera.requestVideoFrameCallback(done));
}"""
# Gives each connection its texts and then cuts it, and returns what the page would have shown.
ACROSS_RECONNECTS = """async (connections) => {
    const { Live } = await import("./static/live.js");
    const shown = [];
    let connected;
    const connect = () => {
        const socket = { close() {} };
        connected(socket);
        return socket;
    };
    const onResult = ({ text }) => shown.push(text);
    let live;
    for (const texts of connections) {
        const socket = await new Promise((resolve) => {
            connected = resolve;
            live ??= new Live({ connect, camera: { frame() {} }, onResult, onTrouble() {} });
        });
        for (const text of texts) socket.onmessage({ data: JSON.stringify({ type: "result", text }) });
        socket.onclose({ code: 1012 });
    }
    live.stop();
    return shown;
}"""
HAS_SKELETON = """() => {
    const canvas = document.getElementById("skeleton");
    return canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
}"""


def test_the_camera_spells_by_keyboard_alone_and_records(server, browse):
    page = browse(server.base_url, held(("L", 1), fps=30))
    expect(page.locator("#labels li")).to_have_count(26)
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#text")).to_contain_text("L")
    expect(page.locator("#bars li")).to_have_count(5)
    expect(page.locator("#latency")).to_contain_text("detect")
    expect(page.locator("#announcement")).to_have_text("L")
    assert page.evaluate(HAS_SKELETON)

    page.get_by_label("Model").select_option("arsl-alphabet")
    expect(page.locator("#text")).to_contain_text("ل")
    assert page.locator("#text").evaluate("text => [getComputedStyle(text).direction, text.lang]") == ["rtl", "ar"]

    page.get_by_label("Model").select_option("asl-alphabet")
    page.get_by_text("Record a clip").click()
    page.evaluate(AFTER_60_FRAMES)
    page.get_by_text("Stop and read").click()
    expect(page.locator("#clip")).to_be_visible()
    expect(page.locator("#label")).to_have_text("L")
    assert {url.removeprefix("blob:").split("/")[2] for url in page.requested if not url.startswith("data:")} == {
        server.base_url.netloc.decode()
    }


def test_words_stay_apart_across_a_reconnect(server, browse):
    page = browse(server.base_url)
    assert page.evaluate(ACROSS_RECONNECTS, [["H", "HI"], [""], ["", "YOU"]]) == ["H", "HI", "HI", "HI", "HI YOU"]


def test_real_frames_are_read_on_a_phone(server, browse, data):
    page = browse(server.base_url, size=(360, 740), is_mobile=True)
    show = controlled_camera(page)
    page.get_by_text("Start camera").click()
    for count, letter in enumerate("WAY", 1):
        show(data / f"frames/{letter}.jpg")
        # A slow machine takes the gap between two letters for a space.
        expect(page.locator("#text")).to_have_text(re.compile(f"^{' ?'.join('WAY'[:count])}$"))
        # No real hand jumps from one photo's place and shape to the next.
        show(None)
        expect(page.locator("#status")).to_have_text("No hand in view")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_files_are_read_where_the_camera_is_refused(server, browse):
    page = browse(server.base_url)
    page.get_by_text("Start camera").click()
    expect(page.get_by_role("alert")).to_contain_text("The camera was refused")

    page.locator("#file").set_input_files(CLIP)
    expect(page.locator("#text")).to_have_text("BLV")
    dropped = page.evaluate_handle(
        DROPPING,
        list(PHOTO.read_bytes()),
    )
    page.dispatch_event("#stage", "drop", {"dataTransfer": dropped})
    expect(page.locator("#announcement")).to_have_text("L")
    assert page.evaluate(HAS_SKELETON)

    page.locator("#file").set_input_files(ROOT / "README.md")
    expect(page.get_by_role("alert")).to_contain_text("no known format")


def test_a_page_without_https_says_why_it_has_no_camera(server, browse):
    page = browse(f"http://insecure.test:{server.base_url.port}")
    page.get_by_text("Start camera").click()
    expect(page.get_by_role("alert")).to_contain_text("only on HTTPS")


def test_a_key_is_asked_for_behind_a_prefix_and_labels_stay_text(server, browse, tmp_path):
    markup = '<img src="x" onerror="alert(1)">'
    manifest = shutil.copytree(ROOT / "model_store/asl-digits/1", tmp_path / "store/mine/1") / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"2"', json.dumps(markup)))
    arguments = ("--model-store", tmp_path / "store", "--models", "mine", "--root-path", "/signs")
    with serving(*arguments, env={"SIGNSERVE_API_KEYS": "sé/cret?"}) as client:
        page = browse(client.base_url.join("/signs/"), held(("V", 1), fps=30))
        page.get_by_label("API key").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("does not know that key")
        page.get_by_label("API key").fill("sé/cret?")
        page.keyboard.press("Enter")
        expect(page.locator("#key-form")).to_be_hidden()
        page.get_by_text("Start camera").click()
        expect(page.locator("#text")).to_have_text(markup)
        expect(page.locator("#label")).to_have_text(markup)
        assert page.locator("img[src=x]").count() == 0
        assert not any("cret" in url for url in page.requested)


def test_the_api_pages_need_no_other_host(server, browse):
    page = browse(server.base_url.join("/docs"))
    expect(page.get_by_text("Predict Batch")).to_be_visible()
    assert all(url.startswith((str(server.base_url), "data:")) for url in page.requested)


@pytest.mark.parametrize("name", ["nothing.js", "..%2Fpages.py", "%2Fetc%2Fpasswd"])
def test_only_the_pages_own_files_are_served(server, name):
    assert server.get(f"/static/{name}").status_code == 404
