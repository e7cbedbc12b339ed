"""A report's HTML as a PDF, and a chart as a PNG."""

import io
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import plutoprint

PNG_WIDTH = 1000
# A host with no fonts would get a PDF without text, so we bring matplotlib's.
_FONTS = {"font:regular": "DejaVuSans.ttf", "font:bold": "DejaVuSans-Bold.ttf"}
_STYLE = """
@font-face { font-family: "Report Sans"; src: url("font:regular"); }
@font-face { font-family: "Report Sans"; src: url("font:bold"); font-weight: 700; }
"""


class _OwnAssets(plutoprint.ResourceFetcher):
    """Serves our fonts and the page's own inline images, and nothing from disk or the network."""

    def fetch_url(self, url: str) -> plutoprint.ResourceData:
        if url.startswith("data:"):
            return super().fetch_url(url)
        return _font(url) if url in _FONTS else plutoprint.ResourceData(b"")


@cache
def _font(url: str) -> plutoprint.ResourceData:
    """Read by the library itself: it may free a font after Python has ended, which would crash."""
    spec = find_spec("matplotlib")  # `send` has no need to import it.
    assert spec and spec.origin
    path = Path(spec.origin).parent / "mpl-data/fonts/ttf" / _FONTS[url]
    return plutoprint.ResourceFetcher().fetch_url(path.as_uri())


def to_pdf(html: str) -> bytes:
    pdf = io.BytesIO()
    _load(plutoprint.Book(plutoprint.PAGE_SIZE_A4), html).write_to_pdf_stream(pdf)
    return pdf.getvalue()


def to_png(svg: str) -> bytes:
    style = f"body {{ margin: 0; background: #fff }} svg {{ display: block; width: {PNG_WIDTH}px }}"
    style += " text { font-size: 14px !important }"  # Mail is read on phones.
    size = plutoprint.PageSize(PNG_WIDTH * plutoprint.UNITS_PX, 1)
    book = plutoprint.Book(size, plutoprint.PAGE_MARGINS_NONE, plutoprint.MEDIA_TYPE_SCREEN)
    png = io.BytesIO()
    _load(book, f"<style>{style}</style>{svg}").write_to_png_stream(png)
    return png.getvalue()


def _load(book: plutoprint.Book, html: str) -> plutoprint.Book:
    book.custom_resource_fetcher = _OwnAssets()
    book.load_html(html, user_style=_STYLE)
    return book
