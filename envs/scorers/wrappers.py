"""Finding the answer in a reply: inside its wrappers, or where the reply says that it is."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evogate.envs.scorers.values import find_closing, find_values, to_canonical

MAX_LAYERS = 12
MAX_LEADS = 3
NEAR = 100
"""Words further than this many characters from an answer have no bearing on it."""

_MARKS = str.maketrans("。！？，：（）‘’“”„「」«»", '.!?,:()\'\'"""""""')  # noqa: RUF001
_QUOTES = [(mark, mark) for mark in ("**", "*", "`", '"', "'", "$")] + [("\\(", "\\)"), ("\\[", "\\]")]
_BRACKETS = [("(", ")"), ("[", "]"), ("{", "}"), ("_", "_")]
_FENCE = re.compile(r"```(?:[\w+-]*[ \t]*\r?\n)?(.*?)```", re.DOTALL)
_WRAPPED = re.compile(r"\\(?:text(?:bf|it|rm)?|math(?:bf|rm)|boxed)\s*\{(.*)\}", re.DOTALL)
_BULLETED_OR_TAGGED = re.compile(r"(?:[-*•>]|#+)\s+(\D.*)|<(\w+)>(.*)</\2>", re.DOTALL)
_MARKUP = re.compile(r"\\(?:boxed|text[a-z]*|math[a-z]+)|</?answer>|```[a-z]*|[*`\"$\\{}\[\]]|(?<!\w)[_']|[_'](?!\w)")
_LEAD = re.compile(
    r"(?:\b(?:answer(?: to [^.\n]{1,40}?)?|(?:correct|best|right|final) (?:option|choice|label|result))[* ]{1,3}"
    r"(?:is|would be|should be|must be)\b(?! (?:correct|based|derived|found|obtained|supported)\b)(?: ?:)?"
    r"|(?:(?<![a-z])(?:answer|antwort|réponse|respuesta|resposta|risposta)|^[#* ]{0,6}(?:label|category|choice))"
    r"[* ]{0,3}[:=]"
    r"|\banswer -(?= )|\b(?:antwort (?:ist|lautet)|réponse est|respuesta es)\b:?"
    r"|答案[是为:]:?|^[#* ]{0,6}(?:final )?answer[* ]{0,3}$)",
    re.IGNORECASE | re.MULTILINE,
)
_RESULT = re.compile(r"(?<!\S)#### (?=[^\n]*\Z|[^\sa-zA-Z]+\n)")
_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{")
_BRACE = re.compile(r"\\.|[{}]")
_TAG = re.compile(r"<((?:final_)?answer)>((?:(?!<\1>).)*?)</\1>", re.IGNORECASE | re.DOTALL)
_ANSWER_KEYS = ("final_answer", "answer", "label", "choice", "category", "result")
_CLAUSE_END = re.compile(r"[.,;!?\n]| [-\u2013\u2014] |\b(?:but|so|then|thus|hence|therefore|because)\b", re.IGNORECASE)
_NEGATION = re.compile(
    r"n't\b|\b(?:not|never|neither|nor|nothing|cannot|unsure|whether|wrong|incorrect|unlike(?:ly)?|except"
    r"|rather than|instead of|rules? out|eliminate)\b",
    re.IGNORECASE,
)
_RIVAL_BEFORE = re.compile(r"(?:\b(?:or|not)|\}[$ ]*(?:,|and))[$*\\( ]*\Z", re.IGNORECASE)
_RIVAL_AFTER = re.compile(r"[$*\\), ]*or\b", re.IGNORECASE)
_NO_ANSWER = re.compile(r"\W*(?:not|none|neither|either|unknown|unclear)\b", re.IGNORECASE)


class Statement(NamedTuple):
    """A part of a reply that is marked as its answer."""

    text: str
    enclosed: bool
    """Whether its end is marked too. After "the answer is", other things may follow the answer."""

    @property
    def is_binding(self) -> bool:
        """Whether it overrules what came before even if it cannot be read."""
        return self.enclosed or bool(_NO_ANSWER.match(self.text))


def clean(reply: str) -> str:
    """Drop a reply's thoughts, and make its curly, wide and escaped marks plain."""
    return reply.rpartition("</think>")[2].translate(_MARKS).replace("\\_", "_").strip()


def strip_markup(text: str) -> str:
    """Remove the marks of Markdown, LaTeX and tags from a text."""
    return _MARKUP.sub("", text)


def peel(text: str, *, brackets: bool = True) -> list[str]:
    """List the text and what is left as each wrapper around all of it comes off. An answer keeps its ``brackets``."""
    layers = [text.strip()]
    while len(layers) < MAX_LAYERS and (inner := _unwrap(layers[-1], brackets).strip()):
        layers.append(inner)
    return layers


def _unwrap(text: str, brackets: bool) -> str:
    if wrapped := _FENCE.fullmatch(text) or _WRAPPED.fullmatch(text):
        return wrapped[1]
    for opening, closing in _QUOTES + _BRACKETS if brackets else _QUOTES:
        if text.startswith(opening) and text.endswith(closing):
            return text[len(opening) : -len(closing)]
    if text.endswith((".", "!", "?")):
        return text.rstrip(".!?")
    marked = _BULLETED_OR_TAGGED.fullmatch(text) if brackets else None
    return marked[1] or marked[3] if marked else ""


def find_fenced(text: str) -> list[str]:
    """Return the content of a text's code fence, if it has just one."""
    fences = _FENCE.findall(text)
    return fences if len(fences) == 1 else []


def is_negated(before: str) -> bool:
    """Tell whether the clause that this text ends in denies what comes next."""
    return bool(_NEGATION.search(_CLAUSE_END.split(before[-NEAR:])[-1]))


def find_statements(text: str, depth: int = 2) -> list[Statement]:
    """Find what a reply marks as its answer. The last comes first, since a reply may correct itself."""
    enclosed = list(_find_enclosed(text))
    found = {}
    for start, end, inner in enclosed:
        if not _RIVAL_BEFORE.search(text[max(0, start - NEAR) : start]) and not _RIVAL_AFTER.match(text, end):
            nested = find_statements(inner, depth - 1) if depth else []
            found[start] = nested[0] if nested else Statement(inner.strip(), True)
    for lead in [*list(_LEAD.finditer(text))[-MAX_LEADS:], *list(_RESULT.finditer(text))[-1:]]:
        before = text[max(0, lead.start() - NEAR) : lead.start()]
        if not is_negated(before) and not any(start <= lead.start() < end for start, end, _ in enclosed):
            rest = text[lead.end() :]
            in_bold = (before.rpartition("\n")[2] + lead[0]).count("**") % 2
            found[lead.start()] = Statement((rest.replace("**", "", 1) if in_bold else rest).strip(), False)
    ordered = [found[start] for start in sorted(found, reverse=True)]
    return [statement for statement in ordered if statement.text]


def _find_enclosed(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield the place and content of the last tag, the last box and the last JSON field that hold an answer."""
    for tag in list(_TAG.finditer(text))[-1:]:
        yield tag.start(), tag.end(), tag[2]
    if box := find_box(text):
        yield box
    for start, end, value, _ in find_values(text)[-1:]:
        fields = {key.lower(): field for key, field in value.items()} if isinstance(value, dict) else {}
        keys = [key for key in _ANSWER_KEYS if key in fields]
        if keys or (len(fields) == 1 and "error" not in fields):
            field = fields[(keys or list(fields))[0]]
            yield start, end, field if isinstance(field, str) else to_canonical(field)


def find_box(text: str) -> tuple[int, int, str] | None:
    """Find the place and content of the last LaTeX box."""
    for box in list(_BOX.finditer(text))[-1:]:
        if end := find_closing(_BRACE.finditer(text, box.end() - 1)):
            return box.start(), end, text[box.end() : end - 1]
    return None


def find_result(answer: str) -> str:
    """Return the result of an answer, which may be a worked solution that ends in ``#### 42`` or in a box."""
    worked, mark, result = answer.rpartition("#### ")
    if mark and not worked[-1:].strip() and "\n" not in result.strip():
        return result.strip()
    box = find_box(answer)
    return (box[2] if box else answer).strip()
