"""The QC picture: slices of the whole registered head, under the template's outline."""

import textwrap
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from gashap.io.images import Volume
from gashap.preprocessing.resampling import resample_to_template
from gashap.spatial.grid import GRID_SHAPE, VOXEL_MM
from gashap.spatial.template import GRID_AFFINE, load_brain_mask
from gashap.spatial.zones import get_lateral_ventricle_mask

# (axis, position in mm), row by row
SLICES = (((2, -30), (2, -4), (2, 18), (2, 50)), ((1, -60), (1, -14), (0, -30), (0, 4)))
MAP_SLICES = ((2, -4), (2, 18), (1, -14), (0, -30))
ZOOM_FACTOR = 2
CELL_SIZE = ZOOM_FACTOR * max(GRID_SHAPE)
CAPTION_HEIGHT = 60
CAPTION_LINE_LENGTH = 125
# An indexed image is a third the size of an RGB one. The last three entries are not grey.
WHITE_INDEX, BRAIN_OUTLINE_INDEX, VENTRICLE_OUTLINE_INDEX, TEXT_INDEX = 63, 64, 65, 66
ORANGE, BLUE, YELLOW = (255, 110, 0), (0, 190, 255), (255, 255, 120)
PALETTE = [*np.repeat(np.linspace(0, 255, WHITE_INDEX + 1, dtype=int), 3), *ORANGE, *BLUE, *YELLOW]


def draw_qc_picture(
    scan: Volume, scan_to_mni: np.ndarray, caption: list[str], maps: Mapping[str, np.ndarray]
) -> Image.Image:
    """Draw slices of `scan` under the outlines of the template's brain and ventricles.

    Parameters
    ----------
    scan_to_mni
        The matrix (4, 4) from scan mm to MNI mm.
    caption
        The paragraphs above the slices.
    maps
        Further images (x, y, z) by title, from 0 (black) to 1 (white). Each adds a row.
    """
    slice_mask = np.zeros(GRID_SHAPE, bool)
    for axis, position_mm in sum(SLICES, ()):
        _get_slice_view(slice_mask, axis, position_mm)[:] = True
    head_image, _ = resample_to_template(scan, scan_to_mni, slice_mask)
    head_image /= 1.15 * np.percentile(np.abs(head_image[slice_mask & load_brain_mask()]), 98) or 1

    rows = [("", head_image, slices) for slices in SLICES]
    rows += [(f"    {title}", values, MAP_SLICES) for title, values in maps.items()]
    picture = Image.new("P", (CELL_SIZE * len(SLICES[0]), CAPTION_HEIGHT + CELL_SIZE * len(rows)))
    picture.putpalette(PALETTE)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(14)
    for row, (title, values, slices) in enumerate(rows):
        for column, (axis, position_mm) in enumerate(slices):
            tile = _render_tile(values, axis, position_mm)
            left, top = column * CELL_SIZE, CAPTION_HEIGHT + row * CELL_SIZE
            picture.paste(tile, (left + (CELL_SIZE - tile.width) // 2, top + (CELL_SIZE - tile.height) // 2))
            draw.text((left + 4, top), f"{'xyz'[axis]} = {position_mm}{title}", TEXT_INDEX, font)
            if axis:
                draw.text((left + 4, top + CELL_SIZE // 2), "L", TEXT_INDEX, font)
    wrapper = textwrap.TextWrapper(CAPTION_LINE_LENGTH, max_lines=2)  # more lines would overlap the slices
    lines = [line for paragraph in caption for line in wrapper.wrap(paragraph)]
    draw.multiline_text((4, 4), "\n".join(lines), TEXT_INDEX, font)
    return picture


def describe_qc_status(exclusion_reason: str) -> str:
    """Return the caption line that states whether a scan passes QC."""
    return f"Fails QC: {exclusion_reason}" if exclusion_reason else "Passes QC"


def _get_slice_view(voxels: np.ndarray, axis: int, position_mm: int) -> np.ndarray:
    """Return a view of one slice with anterior or superior up, and the subject's left on the left."""
    index = round((position_mm - GRID_AFFINE[axis, 3]) / VOXEL_MM)
    return np.rot90(np.moveaxis(voxels, axis, 0)[index])


def _render_tile(image: np.ndarray, axis: int, position_mm: int) -> Image.Image:
    def upsample_slice(voxels: np.ndarray) -> np.ndarray:
        plane = Image.fromarray(_get_slice_view(voxels, axis, position_mm).astype(np.float32))
        return np.asarray(
            plane.resize((ZOOM_FACTOR * plane.width, ZOOM_FACTOR * plane.height), Image.Resampling.BILINEAR)
        )

    pixels = np.rint(WHITE_INDEX * np.clip(upsample_slice(image), 0, 1)).astype(np.uint8)
    for mask, palette_index in (
        (load_brain_mask(), BRAIN_OUTLINE_INDEX),
        (get_lateral_ventricle_mask(), VENTRICLE_OUTLINE_INDEX),
    ):
        is_inside = upsample_slice(mask) > 0.5
        pixels[is_inside & ~ndimage.binary_erosion(is_inside)] = palette_index
    return Image.frombytes("P", pixels.shape[::-1], pixels.tobytes())
