"""Markdown as nested sections of plain text."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.token import Token


@dataclass
class Block:
    text: str
    kind: Literal["paragraph", "bullet", "row", "header row"] = "paragraph"
    indent: int = 0
    """How many bullets it stands under."""


@dataclass
class Section:
    heading: str
    depth: int
    line: int
    blocks: list[Block] = field(default_factory=list)
    children: list["Section"] = field(default_factory=list)


def outline(markdown: str) -> Section:
    # Pasted text has no-break spaces, and after # or - they undo the markup.
    markdown = markdown.replace("\xa0", " ")
    markdown = re.sub(r"(?s)<!--(?:(?!<!--).)*?-->", lambda comment: "\n" * comment[0].count("\n"), markdown)
    tokens = MarkdownIt("commonmark", {"html": False}).enable("table").parse(markdown)
    stack, open_bullets = [Section("", 0, 1)], 0
    for before, token in pairwise([Token("", "", 0), *tokens]):
        blocks = stack[-1].blocks
        if before.type == "heading_open":
            section = Section(_plain(token), int(before.tag[1]), (token.map or [0])[0] + 1)
            while stack[-1].depth >= section.depth:
                stack.pop()
            stack[-1].children.append(section)
            stack.append(section)
        elif token.tag == "li":
            open_bullets += token.nesting
        elif token.type == "tr_open":
            blocks.append(Block("", "header row" if before.type == "thead_open" else "row"))
        elif before.type in ("td_open", "th_open"):
            blocks[-1].text = ": ".join(filter(None, [blocks[-1].text, _plain(token)]))
        elif token.type in ("inline", "fence", "code_block") and (text := _plain(token)):
            blocks.append(Block(text, "bullet", open_bullets - 1) if open_bullets else Block(text))
    return stack[0]


def _plain(token: Token) -> str:
    pieces = (" " if child.type.endswith("break") else child.content for child in token.children or [token])
    return " ".join("".join(pieces).split())
