"""Pages that stand alone: no network, and pictures inside. Any str is escaped unless it is Markup."""

import base64
import hashlib
import html
from collections.abc import Iterable, Sequence
from pathlib import Path

from pinnrun.atomic import newest, write_whole

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1f24; background: #fff; max-width: 78rem; margin: 2rem auto;
       padding: 0 1.2rem; overflow-wrap: break-word }
h1 { margin-bottom: 0 } h2 { margin-top: 2.2rem; border-bottom: 1px solid #d8dde3 } h3 { margin-bottom: .2rem }
.scroll { overflow-x: auto; margin: .8rem 0 } .note, figcaption { color: #57606a }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .3rem 1.2rem .3rem 0; border-bottom: 1px solid #e7eaee; white-space: nowrap }
th { vertical-align: bottom; white-space: normal } .facts td + td { white-space: normal }
.facts td, .formulas td { border: 0 } .facts td:first-child, .formulas td:not(:last-child) { color: #57606a }
.item { display: inline-block; margin-right: 1.4em } .formulas div + div { margin-top: .4rem }
figure { margin: 1.8rem 0 } img { max-width: 100%; height: auto } figcaption b { color: #1b1f24 }
pre { background: #f5f7f9; padding: 1rem; overflow-x: auto; font-size: 13px }
code { background: #f0f2f5; padding: 0 .2em }
math { font: 1.1em "STIX Two Math", "Cambria Math", "Latin Modern Math", "DejaVu Math TeX Gyre", math;
       math-style: normal; padding: .15em 0 } a { color: #0b5cad }
.verdict { border-left: .35rem solid; padding: .1rem 1rem; margin: 1.2rem 0; background: #f7f8fa }
.verdict p, .verdict li { color: #1b1f24 } .verdict h2 { border: 0; margin: .6rem 0 0 }
.trusted, .fitted { color: #14733a } .inaccurate, .interrupted { color: #9a5b00 }
.unreliable, .failed { color: #b3261e }
#sliders { display: flex; flex-wrap: wrap; gap: 1rem 2rem; align-items: start } #sliders table { min-width: 24rem }
#sliders input { width: 13rem } #sliders canvas { width: 680px; max-width: 100% } .output { font-weight: 600 }
"""
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Markup(str):
    """Text that is HTML already."""


def joined(parts: Iterable[str]) -> Markup:
    return Markup("".join(part if isinstance(part, Markup) else html.escape(part) for part in parts))


def tag(name: str, /, *children: str, **attributes: str) -> Markup:
    """`class_` stands for the attribute `class`."""
    written = "".join(f' {key.rstrip("_")}="{html.escape(value)}"' for key, value in attributes.items())
    return Markup(f"<{name}{written}>" + ("" if name == "img" else f"{joined(children)}</{name}>"))


def table(header: Sequence[str], rows: Sequence[Sequence[str]], kind: str = "numbers") -> Markup:
    """Columns that are empty throughout are left out, and so is a table with no rows."""
    if not rows:
        return Markup()
    used = [column for column in range(len(rows[0])) if any(row[column] for row in rows)]
    head = [tag("tr", *(tag("th", header[column]) for column in used))] if header else []
    body = [tag("tr", *(tag("td", row[column]) for column in used)) for row in rows]
    return tag("div", tag("table", *head, *body, class_=kind), class_="scroll")


def picture(path: Path, title: str, caption: str) -> Markup:
    source = f"data:image/{path.suffix[1:]};base64,{base64.b64encode(newest(path).read_bytes()).decode()}"
    return tag("figure", tag("figcaption", tag("b", f"{title}."), f" {caption}"), tag("img", src=source, alt=title))


def write_page(path: Path, title: str, body: Sequence[str], script: str = "") -> Path:
    """The page can run this `script` of the package's own, and no other."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = POLICY + f"; script-src 'sha256-{digest}'" * bool(script)
    body = [*body, *[tag("script", Markup(script))] * bool(script)]
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">{tag("title", title)}<style>{STYLE}</style>'
    )
    content = "\n".join(joined([part]) for part in body)
    text = f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head>\n<body>\n{content}\n</body></html>\n'
    write_whole(path, text.encode(errors="replace"))
    return path
