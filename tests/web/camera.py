"""A camera whose picture the test changes. Chromium's own fake camera plays on, however slow the server is."""

_INSTALL = """() => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 480, height: 640 });
    const context = canvas.getContext("2d");
    let picture;
    // A canvas gives a frame only when it is drawn on.
    setInterval(() => (picture ? context.drawImage(picture, 0, 0) : context.fillRect(0, 0, 480, 640)), 33);
    navigator.mediaDevices.getUserMedia = async () => canvas.captureStream();
    return async (bytes) => {
        picture = bytes && (await createImageBitmap(new Blob([new Uint8Array(bytes)])));
    };
}"""


def controlled_camera(page):
    """Returns a function that shows the page the 480×640 photo at a path, or darkness for None."""
    show = page.evaluate_handle(_INSTALL)
    return lambda path: show.evaluate("(show, bytes) => show(bytes)", path and list(path.read_bytes()))
