"""How a result shows itself in a notebook: its verdict, its numbers and its main figure."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pinnrun.results.figures.captions import CAPTIONS
from pinnrun.results.page import joined, picture, tag
from pinnrun.results.report import numbers_part, verdict_part

# The first that a run has drawn.
_MAIN_FIGURES = ("designs", "data", "solution", "surface")
# Of its own elements only, and in the colours of the notebook's theme.
_STYLE = """
.pinnrun .verdict { border-left: .3rem solid #888; padding-left: .8rem }
.pinnrun h2 { font-size: 1.1em; margin: .5em 0 }
.pinnrun .trusted, .pinnrun .fitted { border-color: #2da44e } .pinnrun .inaccurate { border-color: #d4a72c }
.pinnrun .unreliable { border-color: #cf222e } .pinnrun .note, .pinnrun figcaption { opacity: .7 }
.pinnrun figure { margin: 1em 0 } .pinnrun img { max-width: min(100%, 56rem); height: auto }
"""


def as_html(folder: Path, metrics: Mapping[str, Any], with_figure: bool) -> str:
    drawn = [name for name in _MAIN_FIGURES if with_figure and (folder / "figures" / f"{name}.png").is_file()]
    figure = [picture(folder / "figures" / f"{name}.png", *CAPTIONS[name]) for name in drawn[:1]]
    body = joined(
        [verdict_part(metrics), *numbers_part(metrics), *figure, tag("p", f"Folder: {folder}", class_="note")]
    )
    # Jupyter would else take a pair of dollar signs in the user's text for mathematics.
    return f"<style>{_STYLE}</style>" + tag("div", body, class_="pinnrun tex2jax_ignore mathjax_ignore")
