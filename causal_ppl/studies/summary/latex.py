"""A study's summary as LaTeX that pdflatex sets within the text's width, whatever the labels are."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby

from pylatexenc.latexencode import unicode_to_latex

from causal_ppl.studies.summary.tables import NOTE, Section

_OPENING = r"""% Needs \usepackage{booktabs,longtable}.
% A letter that pdflatex has no font for shows as its code. XeLaTeX and LuaLaTeX print it.
\providecommand{\unicodeletter}[2]{\ifdefined\Umathcode#1\else{[U+#2]}\fi}
\providecommand{\wrappedcell}[1]{\raggedright\hspace{0pt}#1}"""
_ASCII = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
}
# What LaTeX's default fonts have: most Latin letters, Greek, and the usual punctuation and mathematics.
_IN_THE_FONTS = re.compile("(?![¸«»ÐÞðþĄąĐđĘęĮįŉŊŋŲųĦħ])[¡-žΑ-ΡΣ-Ωα-ω–—‘’“”†‡•…€←-↔∈∑−√∞≈≠≤≥⁰⁴-⁹₀-₉]")
_MOST_COLUMNS = 3  # beside the first; further ones make another table
_FIRST_WIDTH = 0.25  # of the line
_UNBROKEN = re.compile(r"(?:[A-Z]?[a-z0-9.]{1,12}|[^\W_]{1,6})[\W_]?|.")  # as much of a word as fits any cell


def document(parts: list[Section]) -> str:
    lines = [_OPENING, _text(NOTE)]
    for part in parts:
        labels = 2 if part.rows[0][:2] == ["dataset", "method"] else 1
        for start in range(labels, len(part.rows[0]), _MOST_COLUMNS):
            rows = [row[:labels] + row[start : start + _MOST_COLUMNS] for row in part.rows]
            lines += ["", *_table(part.title + " (continued)" * (start > labels), rows, grouped=labels == 2)]
    return "\n".join(lines) + "\n"


def _table(title: str, rows: list[list[str]], *, grouped: bool) -> Iterator[str]:
    """With `grouped`, the first column is not repeated: each of its values heads its rows."""
    header, *body = rows
    count = len(header) - grouped
    widths = [_FIRST_WIDTH, *[(1 - _FIRST_WIDTH) / _MOST_COLUMNS] * (count - 1)]
    widths[0] = 1 - sum(widths[1:])
    yield r"{\small\setlength{\LTcapwidth}{\linewidth}"
    yield rf"\begin{{longtable}}{{{''.join(map(_paragraph, widths))}}}"
    yield from (rf"\caption{{{_text(title)}}} \\", r"\toprule", _row(header[grouped:]), r"\midrule", r"\endfirsthead")
    yield from (r"\toprule", _row(header[grouped:]), r"\midrule", r"\endhead")
    for at, (name, own) in enumerate(groupby(body, lambda row: row[0] * grouped)):
        if grouped:
            heading = rf"\multicolumn{{{count}}}{{{_paragraph(1)}}}{{\wrappedcell{{\emph{{{_text(name)}}}}}}}"
            yield r"\addlinespace " * bool(at) + heading + r" \tabularnewline*"
        yield from (_row(row[grouped:]) for row in own)
    yield from (r"\bottomrule", r"\end{longtable}}")


def _paragraph(share: float) -> str:
    return rf"p{{\dimexpr{share - 0.001:.3f}\linewidth-2\tabcolsep\relax}}"


def _row(cells: list[str]) -> str:
    return " & ".join(rf"\wrappedcell{{{_text(cell)}}}" for cell in cells) + r" \tabularnewline"


def _text(raw: str) -> str:
    return " ".join(map(_word, unicodedata.normalize("NFC", raw).split()))


def _word(word: str) -> str:
    """A long word may break after a sign, and failing that anywhere."""
    pieces = _UNBROKEN.findall(word) if len(word) > 8 else [word]
    return r"\allowbreak{}".join("".join(map(_letter, piece)) for piece in pieces)


def _letter(letter: str) -> str:
    if letter in _ASCII or " " <= letter <= "~":
        return _ASCII.get(letter, letter)
    if _IN_THE_FONTS.match(letter):
        return f"{{{unicode_to_latex(letter)}}}"
    return rf"\allowbreak\unicodeletter{{{letter * letter.isprintable()}}}{{{ord(letter):04X}}}\allowbreak{{}}"
