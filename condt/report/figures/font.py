"""The figures' font: DejaVu Sans, which comes with Matplotlib, so figures are alike everywhere.

Each PDF embeds the glyphs that it uses, and picking them from all 6,000 is most of a small one's
cost. So the usual ones are kept in a font of their own, in Matplotlib's cache.
"""

from functools import cache
from pathlib import Path

import matplotlib
from fontTools import subset
from matplotlib.font_manager import FontEntry, fontManager

from condt.files import atomic
from condt.identity import identity

USUAL = "".join(map(chr, range(32, 127))) + "−–±×≈τβ"


@cache
def families() -> list[str]:
    """For `font.family`: the usual glyphs, then all."""
    path = Path(matplotlib.get_cachedir(), f"condt-{identity(matplotlib.__version__, USUAL)}.ttf")
    if not path.exists():
        options = subset.Options(glyph_names=True, notdef_outline=True, layout_features=["kern"])
        options.drop_tables += ["FFTM", "MATH"]
        whole = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
        with subset.load_font(whole, options) as font, atomic(path) as scratch:
            subsetter = subset.Subsetter(options)
            subsetter.populate(text=USUAL)
            subsetter.subset(font)
            font.save(scratch)
    fontManager.ttflist.append(FontEntry(str(path), name=path.stem, size="scalable"))
    return [path.stem, "DejaVu Sans"]
