"""Counts and measurements as people and spreadsheets write them."""

import polars as pl

MAX_COUNT = 10_000_000


def is_blank(text: pl.Series) -> pl.Series:
    """Empty cells, and the usual ways to write that there is no number."""
    return text.str.contains(r"(?i)^(#?n/?a|null|none|nan|[-\u2013\u2014.*]+|< ?\d+)$").fill_null(
        True
    )


def counts(text: pl.Series) -> pl.Series:
    """Whole numbers, null where the text is not one. `1,234` and `1.234` are both 1234."""
    values = text.cast(pl.Int64, strict=False)
    if values.null_count() == text.null_count():
        return values
    # Only a column in which every number ends in .000 has three decimals, and not thousands.
    padded = text.filter(text.str.contains(r"^\d")).str.contains(r"[.,]000$").all()
    zeros = r"[.,]000$" if padded else r"[.,](0|00|0{4,})$"
    whole = text.str.normalize("NFKC").str.strip_prefix("'").str.replace(zeros, "")
    grouped = whole.str.contains(r"^[1-9]\d{0,2}([\s.,'\u2019]\d{3})+$")
    plain = whole.str.replace_all(r"\D", "").zip_with(grouped.fill_null(False), whole)
    scientific = text.cast(pl.Float64, strict=False).round(6)
    is_whole = text.str.contains("[eE]") & (scientific == scientific.round())
    exact = pl.when(is_whole).then(scientific).otherwise(plain.cast(pl.Int64, strict=False))
    return pl.select(exact.cast(pl.Int64, strict=False)).to_series()


def measurements(text: pl.Series) -> pl.Series:
    """Finite numbers, with a decimal point or a decimal comma; null for other text."""
    bare = text.str.replace_all(r"[\s']", "").str.replace("\u2212", "-")
    if bare.str.contains(r",(\d{1,2}|\d{4,})$").any():
        bare = bare.str.replace_all(".", "", literal=True).str.replace(",", ".")
    values = bare.str.replace_all(",", "").cast(pl.Float64, strict=False)
    return pl.select(pl.when(values.abs() < 1e12).then(values)).to_series()
