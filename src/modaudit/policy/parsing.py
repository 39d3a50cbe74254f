"""Markdown to a policy. Headings say which part a rule belongs to; every paragraph and bullet is a rule."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from modaudit.errors import InputError
from modaudit.files import read_text
from modaudit.paths import shipped_names, shipped_or_own
from modaudit.policy.rules import Label, Policy, PolicyPart, Rule

_CODED = re.compile(
    r"(?P<code>[A-Z]{1,3}\d{0,3})(?:\s*[:.)]\s*|\s+[-\u2013\u2014]\s+|(?<=\d)\s+)(?P<name>\S.*)"
)
_LABELS_HEADING = re.compile(r"(?:\S+ )?(?:labels|categories|taxonomy)(?: \(.*\))?:?", re.IGNORECASE)
_DETAILS_HEADING = re.compile(r"\bdetails\b", re.IGNORECASE)
_SAFE_NAMES = {"safe", "no-moderation", "no moderation", "no violation", "none", "allowed", "harmless"}
_SUMMARY_OPENINGS = ("This post ", "This message ")

_DEFAULT_SUMMARY = "This post breaks the moderation policy."
_DEFAULT_VIOLATION = Label("S1", "violation", "The post breaks the policy.")
_DEFAULT_SAFE = Label("S0", "no-moderation", "The post needs no moderation.")


@dataclass
class _Section:
    heading: str
    depth: int
    line: int
    texts: list[str] = field(default_factory=list)
    children: list["_Section"] = field(default_factory=list)


def load_policy(name: str | Path, base: Path = Path()) -> Policy:
    """`name` is a shipped policy's name or a Markdown file."""
    path = shipped_or_own(name, "policies", ".md", base)
    if not path.exists():
        shipped = ", ".join(shipped_names("policies", ".md"))
        raise InputError(f"{path}: no such policy. Name a Markdown file or one of {shipped}.")
    return parse_policy(read_text(path), str(path))


def parse_policy(markdown: str, source: str = "The policy") -> Policy:
    reader = _Reader(source)
    reader.read(_outline(markdown))
    if not reader.rules:
        raise InputError(f"{source} holds no rules. Write them as paragraphs or bullets.")
    labels = list(reader.labels.values())
    safe = next((lb for lb in labels if lb.code == "S0" or lb.name.lower() in _SAFE_NAMES), _DEFAULT_SAFE)
    violations = tuple(label for label in labels if label != safe) or (_DEFAULT_VIOLATION,)
    return Policy(reader.summary or _DEFAULT_SUMMARY, violations, safe, tuple(reader.rules))


class _Reader:
    def __init__(self, source: str) -> None:
        self.source = source
        self.summary = ""
        self.labels: dict[str, Label] = {}
        self.rules: list[Rule] = []

    def read(self, section: _Section, part: PolicyPart = "rationale", under_labels: bool = False) -> None:
        coded = _CODED.fullmatch(section.heading)
        if coded and (under_labels or coded["code"][-1].isdigit()):
            self._read_label(section, coded["code"], coded["name"], is_details=part == "details")
            return
        if under_labels and not any(_CODED.fullmatch(child.heading) for child in section.children):
            code = "S0" if section.heading.lower() in _SAFE_NAMES else self._free_code()
            self._read_label(section, code, section.heading)
            return
        texts = section.texts
        if (
            section.heading.lower() == "summary"
            and len(texts) == 1
            and texts[0].startswith(_SUMMARY_OPENINGS)
        ):
            self.summary, texts = texts[0], []
        under_labels = under_labels or _lists_labels(section)
        if _DETAILS_HEADING.search(section.heading) and not under_labels:
            part = "details"
        for text in texts:
            listed = _CODED.fullmatch(text) if under_labels else None
            if listed:
                name, *definition = re.split(r":\s+|\s+[-\u2013\u2014]\s+", listed["name"], maxsplit=1)
                self._read_label(_Section(name, 0, section.line, definition), listed["code"], name)
            else:
                self._add(part, "" if section.heading.lower() == "rationale" else section.heading, text)
        for child in section.children:
            self.read(child, part, under_labels and not _lists_labels(child))

    def _read_label(self, section: _Section, code: str, name: str, is_details: bool = False) -> None:
        texts = section.texts
        if code not in self.labels:
            self.labels[code] = Label(code, name, texts[0] if texts else "")
            self._add("labels", "", texts[0] if texts else name, code)
            texts = texts[1:]
        elif not is_details:
            raise InputError(
                f"{self.source}, line {section.line}: the code {code} is used twice. Change one."
            )
        for heading, text in [*(("", text) for text in texts), *_nested_texts(section)]:
            self._add("details", heading, text, code)

    def _add(self, part: PolicyPart, heading: str, text: str, label: str | None = None) -> None:
        self.rules.append(Rule(len(self.rules) + 1, part, heading, text, label))

    def _free_code(self) -> str:
        return next(code for number in count(1) if (code := f"S{number}") not in self.labels)


def _lists_labels(section: _Section) -> bool:
    return bool(_LABELS_HEADING.fullmatch(section.heading))


def _nested_texts(section: _Section) -> Iterator[tuple[str, str]]:
    for child in section.children:
        yield from ((child.heading, text) for text in child.texts)
        yield from _nested_texts(child)


def _outline(markdown: str) -> _Section:
    stack = [_Section("", 0, 1)]
    markdown = markdown.replace("\xa0", " ")  # Pasted text has these, and after # or - they undo the markup.
    tokens = MarkdownIt("commonmark", {"html": False}).enable("table").parse(markdown)
    for before, token in zip([Token("", "", 0), *tokens], tokens, strict=False):
        if before.type == "heading_open":
            section = _Section(_plain(token), int(before.tag[1]), (token.map or [0])[0] + 1)
            while stack[-1].depth >= section.depth:
                stack.pop()
            stack[-1].children.append(section)
            stack.append(section)
        elif token.type == "tr_open":
            stack[-1].texts.append("")
        elif before.type in ("td_open", "th_open"):
            stack[-1].texts[-1] = ": ".join(filter(None, [stack[-1].texts[-1], _plain(token)]))
        elif token.type in ("inline", "fence", "code_block") and _plain(token):
            stack[-1].texts.append(_plain(token))
    return stack[0]


def _plain(token: Token) -> str:
    pieces = (" " if child.type.endswith("break") else child.content for child in token.children or [token])
    return " ".join("".join(pieces).split())
