"""A report's HTML as a PDF."""

import io
from functools import cache
from pathlib import Path

import matplotlib
import plutoprint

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
        return plutoprint.ResourceData(_font(url) if url in _FONTS else b"")


@cache
def _font(url: str) -> bytes:
    return Path(matplotlib.get_data_path(), "fonts", "ttf", _FONTS[url]).read_bytes()


def to_pdf(html: str) -> bytes:
    book = plutoprint.Book(plutoprint.PAGE_SIZE_A4)
    book.custom_resource_fetcher = _OwnAssets()
    book.load_html(html, user_style=_STYLE)
    pdf = io.BytesIO()
    book.write_to_pdf_stream(pdf)
    return pdf.getvalue()
