"""An image file, known by its content."""

import hashlib
import io
import math
from dataclasses import dataclass, field
from pathlib import Path

import PIL.Image
import PIL.ImageOps

from modaudit.errors import InputError
from modaudit.files.text import read_bytes

MAX_MEGABYTES = 50
MAX_PIXELS = 50_000_000


@dataclass(frozen=True, slots=True)
class Image:
    digest: str
    path: Path = field(compare=False)

    @classmethod
    def open(cls, path: Path) -> "Image":
        """Raises InputError if the file is missing, too large or not a whole image."""
        content = read_bytes(path, MAX_MEGABYTES)
        _decode(content, path)
        return cls(hashlib.sha256(content).hexdigest(), path)

    def pixels(self, at_most: int | None = None) -> PIL.Image.Image:
        """The picture as a person would see it: upright, in RGB, transparent parts on white."""
        picture = PIL.ImageOps.exif_transpose(_decode(read_bytes(self.path, MAX_MEGABYTES), self.path))
        page = PIL.Image.new("RGBA", picture.size, "white")
        picture = PIL.Image.alpha_composite(page, picture.convert("RGBA")).convert("RGB")
        if at_most:
            scale = math.sqrt(at_most / (picture.width * picture.height))
            picture.thumbnail((max(1, int(picture.width * scale)), max(1, int(picture.height * scale))))
        return picture


def _decode(content: bytes, path: Path) -> PIL.Image.Image:
    too_large = InputError(f"{path}: the image is over the limit of {MAX_PIXELS:,} pixels. Scale it down.")
    try:
        picture = PIL.Image.open(io.BytesIO(content))
        if picture.width * picture.height > MAX_PIXELS:
            raise too_large
        picture.load()
    except PIL.Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError):
        raise InputError(f"{path}: not an image, or a damaged one. Save it again as PNG or JPEG.") from None
    return picture
