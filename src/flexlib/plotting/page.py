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

_STYLE = f"<style>{(Path(__file__).parent / 'page.css').read_text(encoding='utf-8')}</style>"
_TIP_TURNS_LEFT = 0.6  # past this share of a figure's width, a tip would leave the page
_FILTER_BOX = (
    '<input type="search" placeholder="Filter rows" aria-label="Filter rows" oninput="'
    "for (const row of this.parentNode.querySelectorAll('tbody tr')) row.hidden = "
    '!row.textContent.toLowerCase().includes(this.value.toLowerCase())">'
)


def silence_notes() -> None:
    """Keep notes off standard error; a page that needs them prints them as prose."""
    log.setLevel(logging.CRITICAL)


def escape_text(text: object) -> str:
    """Text from a user's file, on one line and made inert for Markdown and HTML."""
    one_line = " ".join(str(text).split())
    return re.sub(r"[^\w .,]|_", lambda symbol: f"&#{ord(symbol[0])};", one_line)


def code(text: object) -> str:
    """A user's name for something, as code, which maths typesetting leaves alone too."""
    return f"<code>{escape_text(text)}</code>"


def _format_number(value: float, digits: int, sign: bool = False) -> str:
    plus = "+" if sign else ""
    return f"{value:{plus}.{digits}f}".replace("-", "\N{MINUS SIGN}")


def format_interval(values: tuple[float, float, float], digits: int = 3, sign: bool = False) -> str:
    """A mean with its interval, if it has one.

    >>> format_interval((0.01, -0.002, 0.03), sign=True).split()
    ['+0.010', '(−0.002', 'to', '+0.030)']
    """
    mean, low, high = (_format_number(value, digits, sign) for value in values)
    if np.isnan(values[0]):
        return ""
    if np.isnan(values[1]):
        return mean
    return f"{mean} ({low}\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}{high})"


def format_intervals(summary: pd.DataFrame, value: str = "r", digits: int = 3) -> list[str]:
    """A summary's means with their intervals, one for each row."""
    rows = summary[[value, f"{value}_low", f"{value}_high"]].to_numpy()
    return [format_interval(tuple(row), digits) for row in rows]


def format_significant(summary: pd.DataFrame) -> list[str]:
    """How many proteins have p < 0.05, and their share, as the paper's tables give them."""
    pairs = zip(summary["significant"], summary["proteins"], strict=True)
    return [f"{count}\N{NO-BREAK SPACE}({count / max(total, 1):.1%})" for count, total in pairs]


def show_markdown(markdown: str) -> None:
    """Show prose whose numbers come from the computation."""
    display(Markdown(markdown))


def show_html(markup: str) -> None:
    """Show HTML, with the few styles that it needs wherever it is opened."""
    display(HTML(_STYLE + markup))


def _hover_targets(plot: Plot) -> Iterator[str]:
    """An invisible element over each mark of a drawn figure, which page.css gives its tip."""
    for ax, x, y, texts in plot.tips:
        heights = np.full(len(x), np.mean(ax.get_ylim())) if y is None else y
        to_figure = ax.transData + plot.transFigure.inverted()
        points = to_figure.transform(np.column_stack([x, heights]))
        box = ax.get_position()
        bar_width = box.width / np.ptp(ax.get_xlim())
        for (left, up), text in zip(points, texts, strict=True):
            if not box.contains(left, up):
                continue
            if y is None:
                shape = "bar"
                place = f"left:{left - bar_width / 2:.3%};top:{1 - box.y1:.2%}"
                place += f";width:{bar_width:.3%};height:{box.height:.2%}"
            else:
                shape, place = "dot", f"left:{left:.2%};top:{1 - up:.2%}"
            side = " right" if left > _TIP_TURNS_LEFT else ""
            tip = html.escape(text).replace("\n", "&#10;")
            yield f'<i class="{shape}{side}" style="{place}" data-tip="{tip}"></i>'


def show_figure(plot: Plot | bytes, caption: str, alt: str) -> None:
    """Show a figure, or a PNG of one, with its caption, its alt text and its hover details."""
    if isinstance(plot, bytes):
        image, targets = plot, ""
    else:
        image = png(plot)  # drawing settles the layout, which the targets follow
        targets = "".join(_hover_targets(plot))
    source = f"data:image/png;base64,{base64.b64encode(image).decode()}"
    show_html(
        f'<figure class="fl-figure"><div class="fl-plot">'
        f'<img alt="{html.escape(alt)}" src="{source}">{targets}</div>'
        f"<figcaption>{html.escape(caption)}</figcaption></figure>"
    )


def show_table(
    columns: pd.DataFrame | Mapping[str, object],
    caption: str,
    digits: int = 3,
    search: bool = False,
) -> None:
    """Show a table. With `search` it scrolls, under a box that filters its rows."""
    rows = pd.DataFrame(columns).to_html(
        index=False, border=0, na_rep="", float_format=lambda value: _format_number(value, digits)
    )
    body = f'{_FILTER_BOX}<div class="fl-long">{rows}</div>' if search else f"<div>{rows}</div>"
    show_html(
        f'<figure class="fl-table tex2jax_ignore"><figcaption>{html.escape(caption)}</figcaption>'
        f"{body}</figure>"
    )


def show_downloads(files: Mapping[str, str]) -> None:
    """Show links that save text files held in the page itself."""
    links = []
    for name, text in files.items():
        content = base64.b64encode(text.encode(errors="replace")).decode()
        target = f"data:application/octet-stream;base64,{content}"
        links.append(f'<a download="{html.escape(name)}" href="{target}">{code(name)}</a>')
    show_html(f'<p class="fl-downloads">{" ".join(links)}</p>')
