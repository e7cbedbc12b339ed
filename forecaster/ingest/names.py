"""When two spellings name the same place or category."""

import polars as pl

from forecaster.core.hierarchy import fold
from forecaster.settings import Settings

UNKNOWN = "unknown"
# What a total has beyond its listed categories.
REST = "(rest)"
TOTAL = (
    r"^((grand|sub)[ -]?)?totals?( .*)?$|^.* totals?$|^(all|sum|overall)$"
    r"|^all (sites|regions|hospitals|categories|eds)$"
)
_BLANKS = (REST, "n/a", "na", "#n/a", "null", "none", "nan", "-", "?")
# Each scale's words for its five levels, from the most urgent.
_WORDS = {
    "manchester": (
        "red|immediate|vermelho|vermelha",
        "orange|very urgent|laranja",
        "yellow|urgent|amarelo|amarela",
        "green|standard|verde",
        "blue|non-urgent|non urgent|azul",
    ),
    "esi": ("resuscitation|immediate", "emergent", "urgent", "less urgent", "non-urgent|nonurgent"),
    "ctas": ("resuscitation", "emergent", "urgent", "less urgent", "non-urgent|non urgent"),
    "ats": (
        "resuscitation",
        "emergency",
        "urgent",
        "semi-urgent|semi urgent",
        "non-urgent|non urgent",
    ),
}


def tidy(names: pl.Series) -> pl.Series:
    """Composed accents, single spaces for white space and control characters, and 3 for 3.0."""
    distinct = names.drop_nulls().unique()
    tidied = distinct.str.normalize("NFC").str.replace_all(r"[\s\p{Cc}]+", " ").str.strip_chars()
    tidied = tidied.str.replace(r"^(\d+)\.0$", "${1}").replace("", None)
    # A name in wide letters or with a full stop is the plain one, where the column has that too.
    plain = tidied.str.normalize("NFKC").str.strip_suffix(".")
    tidied = plain.zip_with(plain.is_in(tidied.implode()).fill_null(False), tidied)
    return names if tidied.equals(distinct) else names.replace(distinct, tidied)


def renames(key: str, settings: Settings) -> dict[str, str]:
    """Folded spellings of one level or of the category, to the names that they stand for."""
    known: dict[str, str] = {}
    if key == settings.category:
        known = dict.fromkeys(_BLANKS, UNKNOWN)
        if scale := settings.triage_scale:
            numerals = ("i", "ii", "iii", "iv", "v")
            for level, (words, numeral) in enumerate(zip(_WORDS[scale], numerals, strict=True), 1):
                forms = [
                    *words.split("|"),
                    *(f"{level}{gap}{w}" for w in words.split("|") for gap in (" ", " - ", "-")),
                ]
                forms += [
                    f"{p}{n}"
                    for p in ("", "p", "level ", "category ", scale, f"{scale} ", f"{scale}-")
                    for n in (level, numeral)
                ]
                known |= dict.fromkeys(forms, str(level))
    aliases = settings.aliases.get(key, {})
    return known | {
        fold(old): known.get(fold(new), " ".join(new.split())) for old, new in aliases.items()
    }


def standard(key: str, settings: Settings) -> pl.Expr:
    """A column of names with their aliases applied."""
    names, column = renames(key, settings), pl.col(key).cast(pl.String)
    if not names:
        return column
    return column.str.to_lowercase().replace_strict(names, default=column, return_dtype=pl.String)


def identity(keys: tuple[str, ...], settings: Settings) -> list[pl.Expr]:
    """Columns that are equal where two rows are about the same place or series."""
    return [standard(key, settings).str.to_lowercase().fill_null("") for key in keys]
