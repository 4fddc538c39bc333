"""Draw the guide's pictures by running its examples. Each is named after its variable there."""

import doctest
import io
import re
import sys
from pathlib import Path

import matplotlib
from PIL import Image

DOCS = Path(__file__).parents[1] / "docs"


def main() -> int:
    matplotlib.use("agg")
    guide = (DOCS / "guide.md").read_text(encoding="utf-8")
    examples = doctest.DocTestParser().get_doctest(guide, {}, "guide", None, 0)
    if doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples, clear_globs=False).failed:
        return 1
    for name in re.findall(r"\(images/(\w+)\.png\)", guide):
        drawn = io.BytesIO()
        examples.globs[name].figure.savefig(drawn, dpi=90, bbox_inches="tight")
        small = Image.open(drawn).convert("RGB").quantize()
        small.save(DOCS / "images" / f"{name}.png", optimize=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
