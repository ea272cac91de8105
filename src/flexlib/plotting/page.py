"""What notebooks put on the page: prose, figures and tables. Users' text always stays text."""

import base64
import html
import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from IPython.display import HTML, Markdown, display

from flexlib.io.errors import log
from flexlib.plotting.plots import Plot, png

_STYLE = f"<style>{(Path(__file__).parent / 'page.css').read_text()}</style>"


def quiet() -> None:
    """Keep notes off standard error; a page that needs them prints them as prose."""
    log.setLevel(logging.CRITICAL)


def plain(text: object) -> str:
    """Text from a user's file, made inert for Markdown and HTML."""
    return re.sub(r"[^\w .,]|_", lambda found: f"&#{ord(found[0])};", " ".join(str(text).split()))


def code(text: object) -> str:
    """A user's name for something, as code, which maths typesetting leaves alone too."""
    return f"<code>{plain(text)}</code>"


def show_markdown(markdown: str) -> None:
    """Show prose whose numbers come from the computation."""
    display(Markdown(markdown))


def put(markup: str) -> None:
    """Show HTML, with the few styles that it needs wherever it is opened."""
    display(HTML(_STYLE + markup))


def interval(values: tuple[float, float, float], digits: int = 3, sign: bool = False) -> str:
    """A mean with its interval.

    >>> interval((0.01, -0.002, 0.03), sign=True).split()
    ['+0.010', '(−0.002', 'to', '+0.030)']
    """
    if np.isnan(values[0]):
        return ""
    mean, low, high = (f"{v:{'+' if sign else ''}.{digits}f}".replace("-", "−") for v in values)
    return f"{mean} " + f"({low} to {high})".replace(" ", "\N{NO-BREAK SPACE}")


def intervals(summary: pd.DataFrame, value: str = "r", digits: int = 3) -> list[str]:
    """A summary's means with their intervals, one for each row."""
    rows = summary[[value, f"{value}_low", f"{value}_high"]].to_numpy()
    return [interval(tuple(row), digits) for row in rows]


def counts(summary: pd.DataFrame) -> list[str]:
    """How many proteins have p < 0.05, and their share, as the paper's tables give them."""
    pairs = zip(summary["significant"], summary["proteins"], strict=True)
    return [f"{count}\N{NO-BREAK SPACE}({count / max(total, 1):.1%})" for count, total in pairs]


def _tips(plot: Plot) -> Iterator[str]:
    for ax, x, y, tips in plot.tips:
        points = np.column_stack([x, np.full(len(x), np.mean(ax.get_ylim())) if y is None else y])
        to_page = ax.transData + plot.transFigure.inverted()
        box, width = ax.get_position(), ax.get_position().width / np.ptp(ax.get_xlim())
        for (left, up), tip in zip(to_page.transform(points), tips, strict=True):
            if not (box.x0 <= left <= box.x1 and box.y0 <= up <= box.y1):
                continue
            kind, place = "dot", f"left:{left:.2%};top:{1 - up:.2%}"
            if y is None:
                kind, place = "bar", f"left:{left - width / 2:.3%};top:{1 - box.y1:.2%}"
                place += f";width:{width:.3%};height:{box.height:.2%}"
            side = " right" if left > 0.6 else ""
            text = html.escape(tip).replace("\n", "&#10;")
            yield f'<i class="{kind}{side}" style="{place}" data-tip="{text}"></i>'


def show(plot: Plot | bytes, caption: str, alt: str) -> None:
    """Show a figure with its caption, its alt text and its hover details."""
    image = base64.b64encode(plot if isinstance(plot, bytes) else png(plot)).decode()
    tips = "" if isinstance(plot, bytes) else "".join(_tips(plot))
    put(
        f'<figure class="fl-figure"><div class="fl-plot">'
        f'<img alt="{html.escape(alt)}" src="data:image/png;base64,{image}">{tips}</div>'
        f"<figcaption>{html.escape(caption)}</figcaption></figure>"
    )


def table(
    columns: pd.DataFrame | Mapping[str, object],
    caption: str,
    digits: int = 3,
    search: bool = False,
) -> None:
    """Show a table. With `search` it scrolls, under a box that filters its rows."""
    body = pd.DataFrame(columns).to_html(
        index=False, border=0, na_rep="", float_format=lambda v: f"{v:.{digits}f}".replace("-", "−")
    )
    box = (
        '<input type="search" placeholder="Filter rows" aria-label="Filter rows" oninput="'
        "for (const row of this.parentNode.querySelectorAll('tbody tr')) row.hidden = "
        '!row.textContent.toLowerCase().includes(this.value.toLowerCase())">'
    )
    put(
        f'<figure class="fl-table tex2jax_ignore"><figcaption>{html.escape(caption)}</figcaption>'
        f'{box * search}<div class="{"fl-long" * search}">{body}</div></figure>'
    )


def downloads(files: Mapping[str, str]) -> None:
    """Links that save text files held in the page itself."""
    links = (
        f'<a download="{html.escape(name)}" href="data:application/octet-stream;base64,'
        f'{base64.b64encode(text.encode(errors="replace")).decode()}">{code(name)}</a>'
        for name, text in files.items()
    )
    put(f'<p class="fl-downloads">{" ".join(links)}</p>')
