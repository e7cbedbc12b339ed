"""The usual names of columns in ED extracts."""

import re
import unicodedata

_WHEN = r"( (at|on|date|time|date ?time|dt ?tm|dt|ts|hour|1h|time ?stamp))*"
_NAME = r"( (name|code|id))?"
_VISITS = r"(visits?|arrivals?|attendances?|presentations?|episodes|encounters)"
# Whole headers, in lower case without accents and with a space between words. Best first.
_ROLES = {
    "time": [
        rf"(ed )?(arriv(al|ed)|attendance|presentation|registration|check ?in|visit|entree){_WHEN}",
        r"(date|time) of (arrival|attendance|visit)|time in",
        r"date ?time|time ?stamp|date|day|data|datum|fecha|jour|dia|ds|periodo?|month|week",
        r"hour|time|heure|hora|hour of (day|arrival)|time of day",
    ],
    "departure": [rf"(ed )?(depart(ure|ed)?|discharged?|left|check ?out|sortie){_WHEN}|time out"],
    "id": [
        r"(ed )?(visit|attendance|encounter|episode|stay|presentation) ?(id|no|number|key)",
        r".*\bcsn\b.*",
    ],
    "count": [
        rf"((n|no|num|number|total|daily|hourly|ed|a e|patient)( of)? )*{_VISITS}( (count|total))?",
        r"count|patients|n|y|passages|atendimentos|urgencias|volume|(n|num|number of) patients",
    ],
    "region": [rf"(region|regiao|rha|ars|health board|territoire){_NAME}"],
    "site": [
        rf"(site|d0){_NAME}",
        rf"(hospital|facility|hopital|instituicao|etablissement){_NAME}",
        rf"(ed|emergency department|campus){_NAME}",
    ],
    "triage": [
        r"(triage|acuity|esi|ctas|ats|mts|manchester|priority)"
        r"( (level|category|cat|code|score|colou?r))?"
    ],
    "unit": [r"unit"],
    "year": [r"year|annee|ano"],
    "month": [r"month|mois|mes"],
    "day": [r"day|day of month|jour|dia"],
    "hour": [r"hour|hr|heure|hora|time"],
    "minute": [r"minute|min"],
    "index": [r"column 1|unnamed \d+|index|row|id|weekday|dow|week|quarter"],
    "occupancy": [r".*\b(occup\w*|census|present|waiting|beds?|civieres?|trolleys?)\b.*"],
    "measure": [
        r".*\b(admi\w+|wait\w*|temp\w*|deaths?|mortality|lwbs|discharg\w+|breach\w*|rain\w*|aqi|age|holiday|staff|nurses?|los)\b.*",
        r"evening|night|(fe)?males?",
    ],
}
_TRIAGE_LEVEL = re.compile(
    r"(?:tri|triage|cat|category|level|acuity|esi|ctas|ats|p|t) ?([1-5])"
    r"|(red|orange|amber|yellow|green|blue|white|vermelh[oa]|laranja|amarel[oa]|verde|azul|branc[oa])"
    r"|(unknown|untriaged|not triaged|sem ?triagem)"
)
# The HierSTT paper's columns. M1 is their total.
PAPER_COLUMNS = {
    "m2": "blue",
    "m3": "white",
    "m4": "green",
    "m5": "unknown",
    "m6": "yellow",
    "m7": "orange",
    "m8": "red",
}


def named(headers: list[str], role: str) -> list[str]:
    """The headers that usually have this role, best first."""
    matches = (h for pattern in _ROLES[role] for h in headers if re.fullmatch(pattern, words(h)))
    return list(dict.fromkeys(matches))


def triage_level(header: str) -> str | None:
    """The category that a column of counts is for, if its header names one."""
    if found := _TRIAGE_LEVEL.fullmatch(words(header)):
        return found[1] or found[2] or "unknown"
    return PAPER_COLUMNS.get(words(header))


def words(header: str) -> str:
    plain = "".join(
        c for c in unicodedata.normalize("NFKD", header) if not unicodedata.combining(c)
    )
    return re.sub(
        r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID$)", " ", plain).lower()
    ).strip()
