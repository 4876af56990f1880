"""Composes training scenes: labelled pictures at random sizes and angles, over clutter, in random light."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from scripts.palm_network.examples import Example
from signserve.hands.geometry import Square
from signserve.media.frame import Pixels, smoothly_resized

# The sides of a hand's crop, in the network's pixels, that it learns to find. The largest hand fills the picture.
_SMALLEST_CROP, _LARGEST_CROP = 14, 190
_MAX_ENLARGEMENT = 1.8
_CLUTTER_SIDE, _CLUTTER_COUNT = 256, 300
_SKIN = np.array([205, 150, 120])


class Scenes:
    """An endless supply of scenes, each with the crops of its hands."""

    def __init__(
        self, sources: Sequence[Sequence[Example]], weights: Sequence[float], photos: Sequence[Pixels]
    ) -> None:
        self._sources, self._shares = sources, np.divide(weights, sum(weights))
        self._random = np.random.default_rng(0)
        self._clutter = [self._dead_leaves() for _ in range(_CLUTTER_COUNT)]
        self._photos = photos

    def draw(self, side: int) -> tuple[Pixels, list[Square]]:
        """Return a scene of `side` pixels, and the crops of the hands in view."""
        scene, squares = self._backdrop(side), []
        for _ in range(self._random.choice(4, p=[0.15, 0.47, 0.27, 0.11])):
            layer, cover, added = self._layer(side)
            scene += (layer - scene) * cover[..., None]
            squares = [square for square in squares if not _is_hidden(square, cover)] + added
        outside = self._letterbox(side)
        pixels = self._photographed(scene)
        pixels[outside > 0] = 0
        return pixels, [square for square in squares if not _is_hidden(square, outside)]

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _log_uniform(self, low: float, high: float) -> float:
        return math.exp(self._random.uniform(math.log(low), math.log(high)))

    def _example(self) -> Example:
        source = self._sources[self._random.choice(len(self._sources), p=self._shares)]
        return source[self._random.integers(len(source))]

    def _colour(self) -> np.ndarray:
        """Return a colour that is often skin's, so that skin alone does not make a hand."""
        uniform = self._random.uniform
        if self._chance(0.3):
            return _SKIN * uniform(0.3, 1.2) * uniform(0.85, 1.15, 3)
        return uniform(10, 255) * (1 - uniform(0, 1) ** 2 * uniform(0, 1, 3))

    def _dead_leaves(self) -> Pixels:
        """Return overlapping shapes of all sizes, whose statistics are close to a photograph's."""
        random, side = self._random, _CLUTTER_SIDE
        canvas = np.full((side, side, 3), self._colour().clip(0, 255), np.uint8)
        palette = [self._colour() for _ in range(random.integers(2, 12))]
        for size in sorted((self._log_uniform(3, 150) for _ in range(int(self._log_uniform(10, 400)))), reverse=True):
            colour = (palette[random.integers(len(palette))] * random.uniform(0.6, 1.3)).tolist()
            angle = 0 if self._chance(0.4) else random.uniform(0, 180)
            shape = random.uniform(0, side, 2).tolist(), (size * self._log_uniform(0.08, 1), size * 1.5), angle
            if self._chance(0.5):
                cv2.ellipse(canvas, shape, colour, -1, cv2.LINE_AA)
            else:
                cv2.fillConvexPoly(canvas, cv2.boxPoints(shape).astype(np.int32), colour, cv2.LINE_AA)
        return np.clip(canvas * self._shading(side, 0.2, 24), 0, 255).astype(np.uint8)

    def _shading(self, side: int, depth: float, cells: int = 3) -> np.ndarray:
        grid = np.exp(self._random.normal(0, depth * self._random.random(), (cells, cells))).astype(np.float32)
        return cv2.resize(grid, (side, side), interpolation=cv2.INTER_CUBIC)[..., None]

    def _backdrop(self, side: int) -> np.ndarray:
        if self._chance(0.22):
            colour = np.zeros(3) if self._chance(0.25) else self._colour()
            return (self._shading(side, 0.3) * colour).astype(np.float32)
        random, pictures = self._random, self._photos if self._chance(0.7) else self._clutter
        picture = pictures[random.integers(len(pictures))]
        rows, columns, _ = picture.shape
        span = self._log_uniform(side / 2, min(rows, columns))
        centre = (random.uniform(span / 2, each - span / 2) for each in (columns, rows))
        region = Square(*centre, span, random.normal(0, 0.2) + random.integers(4) * math.pi / 2 * self._chance(0.4))
        part = smoothly_resized(region.render(picture, 2 * side), side, side)[:, :: random.choice([-1, 1])]
        return self._relit(
            part[..., random.permutation(3) if self._chance(0.25) else slice(3)].astype(np.float32), False
        )

    def _layer(self, side: int) -> tuple[np.ndarray, np.ndarray, list[Square]]:
        """Return one example placed in the scene: its pixels, how much each covers, and its hands' crops."""
        random, (pixels, squares, mask) = self._random, self._example()
        hand = squares[random.integers(len(squares))]
        largest = min(_LARGEST_CROP, _MAX_ENLARGEMENT * hand.side)
        scale = self._log_uniform(min(_SMALLEST_CROP * (1 + self._chance(0.35)), largest), largest) / hand.side
        # The finer passes see an upright picture on its side.
        angle = random.normal(0, 0.25) + random.choice(
            [0, math.pi / 2, -math.pi / 2, math.pi], p=[0.6, 0.17, 0.17, 0.06]
        )
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        linear = turn @ np.diag([random.choice([-1, 1]) * self._log_uniform(0.85, 1.18), 1]) * scale
        margin = min(0.25 * hand.side * scale, 0.42 * side)
        # Aiming elsewhere shows faces and clothes as large as hands.
        aim = hand[:2] if self._chance(0.8) else random.uniform(0.1, (0.9, 0.6)) * pixels.shape[1::-1]
        shift = random.uniform(margin, side - margin, 2) - linear @ aim

        cut_out = mask is not None and self._chance(0.7)
        image = np.dstack([pixels, mask if cut_out else np.full(pixels.shape[:2], 255, np.uint8)])
        # Each halving averages, so that the warp does not alias.
        halvings = max(0, round(-math.log2(scale) - 0.3))
        for _ in range(halvings):
            image = cv2.pyrDown(image)
        matrix = np.column_stack([linear * 2**halvings, shift])
        border = cv2.BORDER_REPLICATE if not cut_out and self._chance(0.4) else cv2.BORDER_CONSTANT
        placed = cv2.warpAffine(image, matrix, (side, side), borderMode=border).astype(np.float32)
        layer = self._relit(placed[..., :3], cut_out)
        return layer, placed[..., 3] / 255, [_moved(square, linear, shift) for square in squares]

    def _relit(self, layer: np.ndarray, cut_out: bool) -> np.ndarray:
        """Change a layer's tone apart from the scene's, as darker skin, a backlight or a glove does."""
        if cut_out and self._chance(0.4):
            layer *= self._log_uniform(0.15, 1.3)
        elif self._chance(0.5):
            # Before a bright wall, a steep curve darkens the hand alone.
            layer = 255 * cv2.pow(layer / 255, self._log_uniform(0.6, 2.5))
        tint = self._random.normal(0, 0.4 if self._chance(0.12) else 0.08, 3)
        return layer * self._shading(len(layer), 0.35) * np.exp(tint).astype(np.float32)

    def _letterbox(self, side: int) -> np.ndarray:
        """Return 1 in the black bars that fit a picture of another shape to the network's."""
        outside, bar = np.zeros((side, side), np.float32), int(self._random.uniform(0.02, 0.23) * side)
        if self._chance(0.55):
            outside[:bar] = outside[-bar:] = 1
        return outside.T if self._chance(0.4) else outside

    def _photographed(self, scene: np.ndarray) -> Pixels:
        """Return a scene as some camera would save it, in some light."""
        random = self._random
        if self._chance(0.14):
            scene = scene[..., ::-1]
        elif self._chance(0.14):
            scene = scene.mean(axis=-1, keepdims=True).repeat(3, axis=-1)
        elif self._chance(0.5):
            grey = scene.mean(axis=-1, keepdims=True)
            scene = grey + (scene - grey) * self._log_uniform(0.3, 1.5)
        if self._chance(0.25):
            scene = scene * np.exp(random.uniform(-1.5, 0.3, 3)).astype(np.float32)
        if self._chance(0.25):
            # Overexposed, or hazy.
            scene = scene * self._log_uniform(0.5, 1.4) + random.uniform(0, 60)
        if self._chance(0.2):
            scene = cv2.GaussianBlur(np.ascontiguousarray(scene), (0, 0), random.uniform(0.4, 1))
        noise = random.standard_normal(scene.shape, np.float32) * self._log_uniform(0.3, 4)
        return (scene + noise).clip(0, 255).astype(np.uint8)


def _moved(square: Square, linear: np.ndarray, shift: np.ndarray) -> Square:
    x, y = linear @ square[:2] + shift
    across, down = linear @ (math.sin(square.angle), -math.cos(square.angle))
    return Square(x, y, square.side * math.sqrt(abs(np.linalg.det(linear))), math.atan2(across, -down))


def _is_hidden(square: Square, cover: np.ndarray) -> bool:
    """Return whether the middle of a hand is outside the scene, or mostly under a cover."""
    x, y, reach = round(square.x), round(square.y), max(1, round(square.side / 6))
    if not (0 <= x < len(cover) and 0 <= y < len(cover)):
        return True
    return bool(cover[max(0, y - reach) : y + reach, max(0, x - reach) : x + reach].mean() > 0.5)
