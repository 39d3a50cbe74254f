"""Build the article, and the README's findings, from the committed tables."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import typst
from article_figures import FIGURES, what_replicated
from article_tables import FOLDERS, ROOT, row, summary, table, verdicts
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from modaudit.analysis.claims.definitions import claims
from modaudit.stats import Estimate

ARTICLE, README = ROOT / "article", ROOT / "README.md"
_FINDINGS = re.compile(r"(?<=<!-- make article -->\n).*?(?=<!-- end -->)", re.DOTALL)


class OutdatedWords(Exception):
    """A sentence describes results that the tables no longer hold."""


def require(condition: bool, words: str) -> str:
    """Stop the build unless the results still bear out these words of a template."""
    if not condition:
        raise OutdatedWords(f"The tables no longer bear out {words!r}. Rewrite it in {ARTICLE.name}/.")
    return words


def points(estimates: Iterable[Estimate]) -> list[float]:
    """Return the values of these estimates, without their intervals."""
    return [each.estimate for each in estimates]


def test_of(claim: str, data: str) -> dict[str, object]:
    """Return the one test of a claim on a sample."""
    (only,) = verdicts().query("id == @claim and data == @data").to_dict("records")
    return only


def rendered(template: str) -> str:
    """Return a template of the folder `article`, with the numbers of the committed tables."""
    environment = Environment(loader=FileSystemLoader(ARTICLE), undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"f": format, "points": points}
    helpers = (claims, require, row, summary, table, test_of, verdicts)
    environment.globals |= {each.__name__: each for each in helpers}
    return environment.get_template(template).render() + "\n"


def digest() -> str:
    """Return a fingerprint of the article's text and of all tables. The PDF holds it among its keywords."""
    tables = [path for folder in FOLDERS for path in sorted(folder.glob("*.csv"))]
    texts = [rendered("article.typ.jinja"), *(path.read_text(encoding="utf-8") for path in tables)]
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:16]


def readme() -> str:
    """Return the README with its findings written anew."""
    return _FINDINGS.sub(lambda _: rendered("findings.md.jinja"), README.read_text(encoding="utf-8"))


def outdated() -> Iterator[str]:
    """Yield the name of each file whose numbers are not those of the committed tables."""
    if digest().encode() not in (ARTICLE / "article.pdf").read_bytes():
        yield "article/article.pdf"
    if readme() != README.read_text(encoding="utf-8"):
        yield README.name


def main() -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "figures").symlink_to(ROOT / "figures")
        for draw in FIGURES:
            figure = draw()
            figure.savefig(folder / f"{draw.__name__}.pdf", metadata={"CreationDate": None})
            if draw is what_replicated:  # The README shows it too.
                figure.savefig(ARTICLE / "what_replicated.png", dpi=110)
        (source := folder / "article.typ").write_text(rendered("article.typ.jinja"), encoding="utf-8")
        pdf = typst.compile(source, ignore_system_fonts=True, sys_inputs={"digest": digest()})
    (ARTICLE / "article.pdf").write_bytes(pdf)
    README.write_text(readme(), encoding="utf-8")
    print(ARTICLE / "article.pdf")


if __name__ == "__main__":
    main()
