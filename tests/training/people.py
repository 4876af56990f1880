"""Folders of drawn people making signs."""

from tests.support.drawing import draw_hand, encoded

PEOPLE = {
    "ann": {"skin": (224, 168, 138), "wall": (60, 90, 70)},
    "bo": {"skin": (150, 100, 75), "wall": (200, 200, 190)},
    "cy": {"skin": (205, 150, 115), "wall": (70, 80, 100)},
}
POSES = {"B": "B", "لا": "L", "none": "open"}


def photograph(folder, person, poses=POSES, draw=draw_hand):
    for label, pose in poses.items():
        (folder / label).mkdir(parents=True)
        for tilt in (-8, -3, 3, 8):
            picture = draw(pose, (400, 300), tilt=tilt, **PEOPLE[person])
            (folder / label / f"{tilt}.JPG").write_bytes(encoded(picture, quality=92))
