"""Finds the numbers in a text. Each is taken with all that belongs to it, and is then read whole or not at all."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple
from unicodedata import decimal, normalize

from evalbot.files.cells import plain_number

_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6, "crore": 10**7}
_SCALES |= {"billion": 10**9, "trillion": 10**12, "k": 10**3, "mn": 10**6, "bn": 10**9}
_SCALES_OF_MONEY = {"m": 10**6, "mm": 10**6, "b": 10**9, "t": 10**12}
"""After any other number, these may be units."""
_GAP = "\u202f"
_TIMES = "\u00d7"
_MONEY = "¤"

_PLAIN: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    # Unicode
    ("[\u00b2\u00b3\u00b9\u2070\u2074-\u207b]+", lambda raised: "^" + normalize("NFKC", raised[0])),
    ("[\u00bc-\u00be\u2150-\u215e]", lambda fraction: " " + normalize("NFKC", fraction[0])),
    ("[\uff04\uff05\uff0b\uff0d-\uff0f]", lambda wide: normalize("NFKC", wide[0])),
    (r"(?<=\d)[\uff0c\u066c](?=\d{3}(?!\d))", ","),
    (r"[^\D0-9]", lambda digit: str(decimal(digit[0]))),
    ("\u2212 ?|[\u2010-\u2013\ufe63]", "-"),
    ("[\u2044\u2215]", "/"),
    ("\u066b", "."),
    ("[\u00a0\u2007\u2009\u200a]", _GAP),
    ("[\u200b-\u200f\u2060]", ""),
    # LaTeX and markdown
    (r"\\\$", _MONEY),
    (r"(?<=[${(])- (?=\d)", "-"),
    (r"\\(sqrt|log|ln|exp|sin|cos|tan)(?:_\w|_\{\w+\})? ?(?=\d)", r"\1("),
    (r"\$\$|\\[()\[\]!]|\\(?:left|right|displaystyle)\b|\\(?=%)", ""),
    (r"(?<!\d)\$(?![\d.,]+[A-Za-z]* [a-z]{2})([^$\n]*[^$\s-])\$(?!\d)", r"\1"),
    (r"\\(?:boxed|fbox|mbox|num|underline|bm|text[a-z]*|math[a-z]+)\s?\{", ""),
    (r"\{([,.])\} ?", r"\1"),
    (r"\\[,;: ]|\\thinspace ?", _GAP),
    (r"\^\{?\\circ", "°"),
    (r"\\(?:times|cdot)(?![a-z])|(?<=\d) ?[·⋅] ?(?=\d)", _TIMES),
    (r"\\(?:pm|div)(?![a-z])", "±"),
    (r"\\pi(?![a-z])", "π"),
    (r"(?<=\d) ?(?=\\[dt]?frac)", " "),
    (r"\\[dt]?frac ?(?:\{(-?[\d.,]+)\}|(\d))(?:\{([\d.,]+)\}|(\d))", r"\1\2/\3\4"),
    (r"\}\{", "/"),
    (r"(?<=\^)[{(]([-+]?\d+)[})]", r"\1"),
    (r"(?<=\d)\*\*(?=-?\d)", "^"),
    (r"\*\*|[}`]|_\{\w+|(?<!\w)_+", ""),
    (r"(?:(?<=[A-Za-z]{2})|(?<=[ms]))\^-?\d(?!\d)", ""),  # the power of a unit
    # Signs and spaces
    (r"[$€£¥₹₩₽]|\b(?:USD|EUR|GBP)(?= ?-?\d)", _MONEY),
    (rf"(?<!\d){_GAP}|{_GAP}(?!\d)", " "),
    (r"[ \t]+", " "),
    (r"(?<=\d) ([A-Za-z]+)-(?=\d[\d.,]* \1\b)", "-"),  # 5 km-10 km is a range, and holds no name
    (rf"(?i)(?<!\d )\b(?:minus|negative) (?={_MONEY}?\d)|(?:(?<==)|(?<== ))- ", "-"),
]
"""Rewrites, in this order, after which each sign has one spelling."""

_SCALE = rf"(?i:(?:{'|'.join(_SCALES)})s?|[a-z]+illions?|m[iy]ll?(?:i?[oó]n\w*|iard\w*|h[aãoõ]\w*)?|mio|mrd)\b"
_TERM = rf"""
    (?: - )? (?: {_MONEY}[ ]? -? )? (?: \d | (?<!\.)\.\d ) [\w%°]*+
    (?: [ -] (?!K) {_SCALE} | [ ]? [十百千万萬亿億兆만억] \d*+ )*+
"""
_LINK = rf"""
    [.,:'\u2019{_GAP}] | [ ]:[ ] | \.\.
    | [ ]? \)* [ ]? [-+*/^x{_TIMES}÷±~\u2014] [ ]? [({{]* \+?
    | (?<!\d{{4}}) [ ] (?= \d{{3}} (?!\d) ) | [ ] (?:and[ ])? (?= \d+/\d ) | (?<=\b1) [ ]in[ ]
    | [ ] (?: to | through | or | out[ ]of | plus | minus | times | over ) [ ]
    | [ ]? (?: hours? | hrs? | h | minutes? | min | feet | foot | ft | dollars? ) (?: [ ]and )? [ ]
    | (?: (?<=illion) | (?<=thousand) | (?<=hundred) ) (?: [ ]and )? [ ]
"""
_EXPRESSION = rf"""(?xa)
    (?: \b[Bb]etween [ ] {_TERM} (?: (?:{_LINK}) {_TERM} )*+ [ ]and[ ] )?
    (?<!\w) (?<!\d\.)                       # not the end of a name such as H2O or v1.2
    {_TERM} (?: (?:{_LINK}) {_TERM} )*+
"""
_FORMULA_BEFORE = rf"""(?xa)
    (?: [\^√±{_TIMES}÷] [ ]? | [\w)π] [ ]? / [ ]? | (?: (?<!['\u2019]) \b[b-z] | [)π] ) (?: [-+*] | [ ][-+*][ ] )
      | \\[a-z]+ [{{(\[] | \b (?: sqrt | log | ln | exp | sin | cos | tan ) [ (] | (?: root | half ) [ ]of[ ]
    ) [({{]* \Z
"""
_FORMULA_AFTER = rf"""(?xa)
    \)? [ ]? (?: [π√^±÷] | [-+*/{_TIMES}] [ ]? (?: [π√] | \\[a-z] | [nxyz]\b )
               | \.? \\ (?: sqrt | [dt]?frac | overline | bar | dot | ln | log | sin | cos | tan ) )
    | [ ] (?: and[ ]a[ ](?: half | quarter | third ) | squared | cubed | thirds | fifths | tenths | hundredths )\b
"""
_DIGITS = r"[\d.](?:[\d.,'\u2019_ \u202f]*\d)?"
_WHOLE = rf"""(?x)
    (?P<minus> - )? (?P<money> {_MONEY}[ ]? )? (?P<also_minus> (?(minus) | -? ) )
    (?: (?: (?P<whole> \d+ ) [ ] (?:and[ ])? )? (?P<over> \d+ ) [ ]?/[ ]? (?P<under> 0*+[1-9]\d* )
      | 10 \^ (?P<power> [-+]? \d{{1,3}} )
      | (?P<digits> {_DIGITS} ) (?: (?: [eE] | [ ]?[x*{_TIMES}][ ]? 10 \^ ) (?P<exponent> [-+]? \d{{1,3}} ) )?
    )
    (?P<unit> [-A-Za-z%°_ ]* )
"""
_GROUPED = r"(?:[1-9]\d?(?:,\d\d)*,\d{3}|[1-9]\d{0,2}(?:[,'\u2019_ \u202f]\d{3})+|\d*)(?:\.\d+)?"
_LETTER = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0400-\u04ff"
_NAME = rf"""(?x)
    (?<! [{_LETTER}\d\\] ) (?<! \d\. ) (?! [b-z]- )     # not the end of 1e-7, and no formula such as x-2
    [{_LETTER}] [{_LETTER}\d]*+ (?: \.\d+ )*+ (?: - \d [{_LETTER}\d]*+ (?: \.\d [{_LETTER}\d]*+ )*+ )++
"""
_MONTHS = "January|February|March|April|May|June|July|August|September|October|November|December"
_MONTH = rf"\b(?:{_MONTHS}|{_MONTHS.upper()}|(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\b\.?)(?![A-Za-z])"
_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?"
_DAYS = rf"{_DAY}(?:(?:-|[ ]to[ ]){_DAY})?"
_YEAR = r"(?:1\d|20)\d\d"
_WORDED_DATE = rf"""(?xa)
    (?: (?<![\w.,{_MONEY}]) {_DAYS} (?: \.?[ ] (?:of[ ])? | - ) {_MONTH} (?: (?:,?[ ]|-) {_YEAR} )?
      | (?i: {_MONTH} ) [ ] (?:the[ ])? {_DAYS} ,?[ ] {_YEAR}
      | (?: {_MONTH} | \bQ[1-4] ) (?: ,? | [ ]of ) [ ] (?:19|20)\d\d
      | \b (?i: on | by | since | until | from | before | after | as[ ]of )
        [ ] {_MONTH} [ ] {_DAYS} (?: ,?[ ] {_YEAR} )?
      | {_MONTH} [ ] {_DAYS} (?! [ ][a-z] )             # not "she gives April 5 apples"
      | (?<!\d) (?: \d{{4}}年 )? \d\d?月\d\d?日 | (?<!\d) \d{{4}}年\d\d?月
    ) (?! [\w%] | [.,:/]\d )
"""
_DATE_IN_DIGITS = rf"""(?xa)
    (?<![\w./-])
    (?: {_YEAR} ([-/.]) \d\d? \1 \d\d? (?: [T ] \d\d:\d\d (?: :[\d.]*\d )? (?: Z | [-+]\d\d:?\d\d )? )?
      | \d\d? ([-/.]) \d\d? \2 {_YEAR}
    ) (?! \w | [-./]\d )
"""
_HIDDEN = "\ufffc"
_AROUND = 16
_LONGEST = 10_000


class Reading(NamedTuple):
    written: str
    value: Decimal | None
    """None where it is no single number, or is only partly understood. A decimal keeps long integers apart."""


class Numbers(NamedTuple):
    last: Reading | None
    total: int
    dates: tuple[str, ...] = ()
    """Those that come after the last number."""


def numbers_in(text: str) -> Numbers:
    """The digits of a name such as GPT-4, or of a date, are no number."""
    if re.fullmatch(r"-?[0-9]+(?:\.[0-9]+)?", text):  # most are, and the patterns are slow to compile
        return Numbers(Reading(text, Decimal(text)), 1)
    for pattern, plain in _PLAIN:
        text = re.sub(pattern, plain, text)
    text, dates = _without(_WORDED_DATE, text)
    text, _ = _without(_NAME, text)
    rest, in_digits = _without(_DATE_IN_DIGITS, text)
    if in_digits and re.search(_EXPRESSION, rest):  # alone, 3/4/2020 may be a formula that is the answer
        text = rest
        dates = dates + in_digits
    if not (found := [match.span() for match in re.finditer(_EXPRESSION, text)]):
        return Numbers(None, 0, tuple(date[0] for date in dates))
    start, end = found[-1]
    before, after = text[max(start - _AROUND, 0) : start], text[end : end + _AROUND]
    opening = re.search(_FORMULA_BEFORE, before)
    closing = re.match(_FORMULA_AFTER, after)
    written = f"{opening[0] if opening else ''}{text[start:end]}{closing[0] if closing else ''}"
    if spaced := re.match(r" [KMBmb](?![\w&-])" if _MONEY in written else r" [MB](?![\w&-])", after):
        written += spaced[0]
    value = None if opening or closing or len(written) > _LONGEST else _value(written)
    later = tuple(date[0] for date in dates if date.start() >= end)
    return Numbers(Reading(written.replace(_MONEY, ""), value), len(found), later)


def _without(pattern: str, text: str) -> tuple[str, list[re.Match[str]]]:
    """The text with each match blotted out, so that all else keeps its place; and the matches."""
    return re.sub(pattern, lambda match: _HIDDEN * len(match[0]), text), list(re.finditer(pattern, text))


def _value(written: str) -> Decimal | None:
    if not (parts := re.fullmatch(_WHOLE, written)):
        return None
    if parts["under"]:
        value = Decimal(parts["whole"] or 0) + Decimal(parts["over"]) / Decimal(parts["under"])
    elif digits := _ungrouped(parts["digits"] or "1"):
        value = Decimal(f"{digits}e{parts['exponent'] or parts['power'] or 0}")
    else:
        return None
    for word in re.findall("[A-Za-z]+", parts["unit"]):
        name = word.lower().removesuffix("s") if len(word) > 3 else word.lower()
        if not parts["money"] and word in ("K", "M", "B", "T"):
            return None  # thousands or kelvins, billions or bytes
        if scale := (_SCALES | _SCALES_OF_MONEY if parts["money"] else _SCALES).get(name):
            value *= scale
        elif re.fullmatch(_SCALE, word):
            return None
    return value.copy_negate() if parts["minus"] or parts["also_minus"] else value


def _ungrouped(digits: str) -> str | None:
    """A comma is a decimal mark only where the thousands have another mark."""
    if re.fullmatch(_GROUPED, digits):
        return re.sub(r"[^\d.]", "", digits)
    plain = plain_number(digits)
    return plain if plain != digits and not re.fullmatch(r"\d+,\d+", digits) else None
