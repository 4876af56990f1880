"""Decodes the large AVIF on stdin, and writes its pickled frame to stdout. It runs as a child process.

Pillow holds the interpreter's lock while it decodes an AVIF, which for a large one would stop the server for a second.
It also calls a picture of over half its limit on pixels damaged, and that limit is a global of the whole program.
"""

import io
import pickle
import sys

from PIL import Image

from signserve.media.image import frame_of_image

if __name__ == "__main__":
    with Image.open(io.BytesIO(sys.stdin.buffer.read()), formats=["AVIF"]) as image:
        # The parent has checked this size. The slack is for the padding that codecs add.
        Image.MAX_IMAGE_PIXELS = 3 * image.width * image.height
        pickle.dump(frame_of_image(image, image.width * image.height), sys.stdout.buffer)
