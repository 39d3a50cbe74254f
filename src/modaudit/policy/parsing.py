"""Markdown to a policy. Headings say which part a rule belongs to; every paragraph and bullet is a rule."""

import re
from itertools import count
from pathlib import Path

from modaudit.errors import InputError
from modaudit.files import read_text
from modaudit.paths import shipped_names, shipped_or_own
from modaudit.policy.moderationbench import moderationbench_markdown
from modaudit.policy.outline import Block, Section, outline
from modaudit.policy.rules import Label, Policy, PolicyPart, Rule, is_safe_name

_COLON_OR_DASH = r"\s*:\s*|\s+[-\u2013\u2014]\s+"
_CODED = re.compile(
    rf"(?P<code>[A-Z]{{1,3}}\d{{0,3}})(?P<gap>{_COLON_OR_DASH}|[.)]\s+|(?<=\d) )(?P<name>\S.*)"
)
_LABELS_HEADING = re.compile(r"(?:\S+ )?(?:labels|categories|taxonomy)(?: \(.*\))?:?", re.IGNORECASE)
_DETAILS_HEADING = re.compile(r"\bdetails\b", re.IGNORECASE)
# Headings that name no label, even where they stand among the labels.
_PARTS_AMONG_LABELS: dict[str, PolicyPart] = {
    **dict.fromkeys(("details", "exceptions", "examples", "notes", "definitions", "scope"), "details"),
    **dict.fromkeys(("rationale", "principles", "purpose", "introduction", "summary"), "rationale"),
}
_SUMMARY_OPENINGS = ("This post ", "This message ")
_WORDS_IN_A_NAME = 5

_DEFAULT_SUMMARY = "This post breaks the moderation policy."
_DEFAULT_VIOLATION = Label("S1", "violation", "The post breaks the policy.")
_DEFAULT_SAFE = Label("S0", "no-moderation", "The post needs no moderation.")

Headings = tuple[str, ...]


def load_policy(name: str | Path, base: Path = Path()) -> Policy:
    """`name` is a shipped policy's name or a Markdown file."""
    if name == "moderationbench":
        return parse_policy(moderationbench_markdown(), "ModerationBench's policy")
    path = shipped_or_own(name, "policies", ".md", base)
    if not path.exists():
        shipped = ", ".join(shipped_names("policies", ".md"))
        raise InputError(f"{path}: no such policy. Name a Markdown file or one of {shipped}.")
    return parse_policy(read_text(path), str(path))


def parse_policy(markdown: str, source: str = "The policy") -> Policy:
    root = outline(markdown)
    has_title = len(root.children) == 1 and root.children[0].depth == 1
    reader = _Reader(source, root.children[0] if has_title else None)
    reader.read(root)
    if not reader.rules:
        raise InputError(f"{source} holds no rules. Write them as paragraphs or bullets.")
    labels = list(reader.labels.values())
    safe = reader.labels.get("S0") or next(
        (each for each in labels if is_safe_name(each.name)), _DEFAULT_SAFE
    )
    violations = tuple(label for label in labels if label != safe) or (_DEFAULT_VIOLATION,)
    return Policy(reader.summary or _DEFAULT_SUMMARY, violations, safe, tuple(reader.rules))


class _Reader:
    def __init__(self, source: str, title: Section | None) -> None:
        self.source, self.title = source, title
        self.summary = ""
        self.labels: dict[str, Label] = {}
        self.rules: list[Rule] = []

    def read(
        self, section: Section, part: PolicyPart = "rationale", above: Headings = (), listed: bool = False
    ) -> None:
        """`listed` says that the section stands under a heading such as Labels."""
        name, blocks = section.heading.lower().rstrip(":"), section.blocks
        if _LABELS_HEADING.fullmatch(name):
            listed, name = True, ""
        elif listed and name in _PARTS_AMONG_LABELS:
            listed, part = False, _PARTS_AMONG_LABELS[name]
        elif label := self._label_heading(section, listed):
            self._read_label(section, *label, is_details=part == "details")
            return
        elif _DETAILS_HEADING.search(name):
            part = "details"
        if name == "summary" and len(blocks) == 1 and blocks[0].text.startswith(_SUMMARY_OPENINGS):
            self.summary = blocks[0].text
            blocks, name = [], ""
        is_ours = name in ("", "rationale", "details") or section is self.title
        if not (is_ours or blocks or section.children):
            self._add(part, above, Block(section.heading))
        headings = above if is_ours else (*above, section.heading)
        self._read_blocks(blocks, part, headings, section.line, listed and not section.children)
        for child in section.children:
            self.read(child, part, headings, listed)

    def _label_heading(self, section: Section, listed: bool) -> tuple[str, str] | None:
        """The code and name, if the section is a label."""
        coded = _CODED.fullmatch(section.heading)
        if coded and (listed or (coded["code"][-1].isdigit() and coded["gap"] != " ")):
            return coded["code"], coded["name"]
        is_group = any(_CODED.fullmatch(child.heading) for child in section.children)
        return (self._new_code(section.heading), section.heading) if listed and not is_group else None

    def _read_blocks(
        self, blocks: list[Block], part: PolicyPart, above: Headings, line: int, listed: bool
    ) -> None:
        code = None
        for block in blocks:
            if code and block.indent:
                self._add("details", (), Block(block.text, indent=block.indent - 1), code)
            elif listed and (item := self._label_item(block)):
                code, name, definition = item
                self._read_label(
                    Section(name, 0, line, [Block(definition)] if definition else []), code, name
                )
            elif not (listed and block.kind == "header row"):
                code = None
                self._add(part, above, block)

    def _label_item(self, block: Block) -> tuple[str, str, str] | None:
        """The code, name and definition, if an item reads like `S1: spam - Adverts.` or `Spam: Adverts.`"""
        coded, is_item = _CODED.fullmatch(block.text), block.kind in ("bullet", "row")
        if not (is_item or (coded and coded["code"][-1].isdigit())):
            return None
        name, *rest = re.split(_COLON_OR_DASH, coded["name"] if coded else block.text, maxsplit=1)
        if coded:
            return coded["code"], name, "".join(rest)
        is_name = len(name.split()) <= _WORDS_IN_A_NAME and not name.endswith(".")
        return (self._new_code(name), name, "".join(rest)) if is_name else None

    def _read_label(self, section: Section, code: str, name: str, is_details: bool = False) -> None:
        blocks = section.blocks
        if code not in self.labels:
            self.labels[code] = Label(code, name, blocks[0].text if blocks else "")
            self._add("labels", (), Block(self.labels[code].definition or name), code)
            blocks = blocks[1:]
        elif not is_details:
            raise InputError(
                f"{self.source}, line {section.line}: the code {code} is used twice. Change one."
            )
        self._read_details(blocks, section.children, (), code)

    def _read_details(self, blocks: list[Block], children: list[Section], above: Headings, code: str) -> None:
        for block in blocks:
            self._add("details", above, block, code)
        for child in children:
            if not (child.blocks or child.children):
                self._add("details", above, Block(child.heading), code)
            self._read_details(child.blocks, child.children, (*above, child.heading), code)

    def _add(self, part: PolicyPart, headings: Headings, block: Block, label: str | None = None) -> None:
        heading = " > ".join(name.rstrip(":") for name in headings)
        self.rules.append(Rule(len(self.rules) + 1, part, heading, block.text, label, block.indent))

    def _new_code(self, name: str) -> str:
        numbers = count(0 if is_safe_name(name) else 1)
        return next(code for number in numbers if (code := f"S{number}") not in self.labels)
