"""YAML files, checked against a schema, with errors that name the line."""

import difflib
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from modaudit.errors import InputError
from modaudit.files.text import read_text

MAX_DEPTH = 20
MAX_VALUES = 20_000

Schema = TypeVar("Schema", bound=BaseModel)


def read_settings(path: Path, schema: type[Schema]) -> Schema:
    text = read_text(path)
    try:
        _check_depth(text, path)
        root = yaml.compose(text, yaml.SafeLoader)
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{path}: expected lines of the form `key: value`. Start from a shipped file.")
        _check_nodes(root, path)
        return schema.model_validate(yaml.safe_load(text))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else str(path)
        cause = getattr(error, "problem", None) or "it holds a control character"
        raise InputError(f"{place}: not valid YAML: {cause}. Check quotes, and indent with spaces.") from None
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and the misspelling is the thing to report.
        first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        raise InputError(f"{path}, line {_line(root, first)}: {_explained(first, schema)}") from None
    except InputError:
        raise
    except ValueError as error:  # YAML reads 2026-13-45 as a date, and fails.
        raise InputError(f"{path}: not valid YAML: {error}. Put the value in quotes.") from None


def _check_depth(text: str, path: Path) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise InputError(f"{path}: nested beyond the limit of {MAX_DEPTH} levels. Flatten it.")


def _check_nodes(root: Any, path: Path) -> None:
    """Walk the values as aliases would expand them."""
    waiting = [root]
    for _ in range(MAX_VALUES):
        if not waiting:
            return
        node = waiting.pop()
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if str(key.value) in seen:
                    line = key.start_mark.line + 1
                    raise InputError(f"{path}, line {line}: `{key.value}` is given twice. Remove one.")
                seen.add(str(key.value))
                waiting.append(value)
    raise InputError(f"{path}: over the limit of {MAX_VALUES:,} values. Use fewer aliases.")


def _line(node: Any, error: ErrorDetails) -> int:
    line = node.start_mark.line
    for step in error["loc"]:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == step:
                    node, line = value, key.start_mark.line
    return int(line) + 1


def _explained(error: ErrorDetails, schema: type[BaseModel]) -> str:
    key = next((step for step in reversed(error["loc"]) if isinstance(step, str)), "")
    context = error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            close = difflib.get_close_matches(key, set(_keys(schema)) - {key}, n=1)
            return f"`{key}` is not a setting here. " + (
                f"Did you mean `{close[0]}`?" if close else "Remove it."
            )
        case "missing":
            return f"`{key}` is missing. Add it."
        case "union_tag_not_found":
            return f"`{context['discriminator'].strip(chr(39))}` is missing. Add it."
        case "union_tag_invalid":
            return f"{context['tag']!r} is not known. Choose among {context['expected_tags']}."
        case "value_error":
            return f"{context['error']}."
    return f"`{key}` is {str(error['input'])[:60]!r}. {error['msg']}."


def _keys(annotation: Any) -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield name
            yield from _keys(field.annotation)
    for argument in typing.get_args(annotation):
        yield from _keys(argument)
