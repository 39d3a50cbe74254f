"""Draw the demo corpus's images from images.csv.

Each row names a file and either a drawing or a text. The PNGs are committed because stored answers are keyed
on image bytes, which can change with the Pillow version: redraw them only when images.csv changes.
"""

import csv
import re
import textwrap
import zlib
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

HERE = Path(__file__).parent
SIZE = 384
MARGIN = 16
BACKGROUNDS = ["white", "lightyellow", "aliceblue", "mistyrose", "honeydew"]

# A drawing is a list of (ImageDraw method, coordinates, colour), painted in order.
DRAWINGS: dict[str, list[tuple[str, list[int], str]]] = {
    "balloon": [
        ("rectangle", [190, 240, 193, 360], "black"),
        ("polygon", [192, 225, 178, 252, 206, 252], "crimson"),
        ("ellipse", [112, 40, 272, 236], "crimson"),
    ],
    "boat": [
        ("rectangle", [0, 280, 384, 384], "steelblue"),
        ("rectangle", [188, 70, 195, 255], "black"),
        ("polygon", [198, 70, 198, 235, 305, 235], "orange"),
        ("polygon", [70, 250, 314, 250, 270, 305, 114, 305], "sienna"),
    ],
    "fish": [
        ("polygon", [240, 192, 340, 125, 340, 259], "darkorange"),
        ("ellipse", [50, 125, 270, 259], "orange"),
        ("ellipse", [92, 168, 112, 188], "black"),
    ],
    "flower": [
        ("rectangle", [187, 190, 197, 370], "green"),
        ("ellipse", [195, 270, 275, 305], "green"),
        ("ellipse", [157, 45, 227, 245], "orchid"),
        ("ellipse", [92, 110, 292, 180], "orchid"),
        ("ellipse", [160, 113, 224, 177], "gold"),
    ],
    "house": [
        ("rectangle", [0, 310, 384, 384], "yellowgreen"),
        ("rectangle", [95, 180, 289, 320], "burlywood"),
        ("polygon", [72, 180, 192, 75, 312, 180], "firebrick"),
        ("rectangle", [125, 235, 175, 320], "saddlebrown"),
        ("rectangle", [210, 215, 262, 265], "skyblue"),
    ],
    "snowman": [
        ("rectangle", [0, 0, 384, 384], "skyblue"),
        ("ellipse", [107, 190, 277, 360], "white"),
        ("ellipse", [137, 95, 247, 205], "white"),
        ("rectangle", [157, 50, 227, 108], "black"),
        ("ellipse", [168, 130, 180, 142], "black"),
        ("ellipse", [204, 130, 216, 142], "black"),
        ("polygon", [190, 150, 190, 166, 236, 162], "darkorange"),
    ],
    "tree": [
        ("rectangle", [0, 320, 384, 384], "yellowgreen"),
        ("rectangle", [172, 200, 212, 330], "saddlebrown"),
        ("ellipse", [92, 50, 292, 235], "forestgreen"),
        ("ellipse", [305, 20, 365, 80], "gold"),
    ],
}


def write_text(canvas: ImageDraw.ImageDraw, text: str) -> None:
    """Centre the text at the largest size that fits, with each numbered step on a new line."""
    paragraphs = re.split(r" (?=\d\. )", text)
    room = SIZE - 2 * MARGIN
    for size in range(44, 23, -2):
        font = ImageFont.load_default(size)
        lines = "\n".join(textwrap.fill(part, 2 * room // size) for part in paragraphs)
        left, top, right, bottom = canvas.multiline_textbbox((0, 0), lines, font=font, spacing=8)
        if max(right - left, bottom - top) <= room:
            corner = ((SIZE - left - right) // 2, (SIZE - top - bottom) // 2)
            canvas.multiline_text(corner, lines, fill="black", font=font, spacing=8)
            return
    raise ValueError(f"Too long to stay legible; shorten it: {text!r}")


def render(file: str, drawing: str, text: str) -> Image.Image:
    """Draw one row. The background depends on the file name alone, so it says nothing about the label."""
    background = BACKGROUNDS[zlib.crc32(file.encode()) % len(BACKGROUNDS)]
    image = Image.new("RGB", (SIZE, SIZE), background)
    canvas = ImageDraw.Draw(image)
    if drawing:
        for shape, coordinates, colour in DRAWINGS[drawing]:
            getattr(canvas, shape)(coordinates, fill=colour)
    else:
        write_text(canvas, text)
    return image.quantize(16)


def main() -> None:
    (HERE / "images").mkdir(exist_ok=True)
    with (HERE / "images.csv").open(encoding="utf-8", newline="") as rows:
        for row in csv.DictReader(rows):
            render(**row).save(HERE / row["file"], optimize=True)


if __name__ == "__main__":
    main()
