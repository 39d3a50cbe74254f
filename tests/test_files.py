import csv

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modaudit.errors import InputError
from modaudit.files import parse_flag, read_table, read_text, write_csv

CLEAN = 'id,text\n007,NA\n2,"Café, then\ntea"\n'


def table(tmp_path, content):
    path = tmp_path / "posts.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, ["id", "text"])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        'id;text\n007;NA\n2;"Café, then\ntea"\n',
        '"id"\t"text"\n007\tNA\n2\t"Café, then\ntea"',
        "Export of Monday\n\n" + CLEAN + ",\n\n",
        CLEAN.replace("id,text", " Post ID ,Content"),
        'id,text,,\n007,NA,,\n2,"Café, then\ntea",,\n',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    assert table(tmp_path, content).to_numpy().tolist() == [["007", "NA"], ["2", "Café, then\ntea"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("id,text\n", "no rows"),
        ("id,words\n1,a\n", "no header row names the columns id, text"),
        ("id,text,Text\n1,a,b\n", "more than one column is called 'text'"),
        ("id,text\n1,a\n2,b,c\n", "row 3: 3 cells"),
        ("id,text,\n1,hello, you\n", "row 2: 3 cells"),
        ("id,text\n1,a\nTotal 1\n", "row 3: 1 cells"),
        ('id,text\n1,"open\n2,b\n', "row 2: a quotation mark"),
        (b"PK\x03\x04\x00\x00", "not a workbook"),
        (b"\x89PNG\x00\x00\x01", "not a text file"),
        ("id,text\n1,é\n".encode() + b"2,\xff\n", "line 3: this is not valid UTF-8"),
    ],
)
def test_a_broken_table_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, content)


def test_a_file_over_the_limit_is_refused(tmp_path):
    (tmp_path / "big.md").write_text("a" * (2**20 + 1))
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_text(tmp_path / "big.md")


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\x1a")), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_any_text_survives_any_separator(tmp_path_factory, texts, separator):
    path = tmp_path_factory.mktemp("tables") / "posts.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    assert read_table(path, ["id", "text"]).text.tolist() == texts


def test_written_text_cannot_become_a_formula(tmp_path):
    write_csv(pd.DataFrame({"=a": ["=1+1", " @x", "-5", "fine"], "n": [-1.5, 0, 1, 2]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "'=a,n\n'=1+1,-1.5\n' @x,0.0\n-5,1.0\nfine,2.0\n"


def test_flags_in_their_usual_spellings():
    assert all(parse_flag(word) is True for word in ["1", "1.0", " TRUE ", "Unsafe.", "hateful"])
    assert all(parse_flag(word) is False for word in ["0", "safe", "non-hateful", "Not Toxic", "nontoxic"])
    assert all(parse_flag(word) is None for word in ["", "maybe", "2", "10", "not", "notes"])


def test_a_guarded_id_reads_back_as_it_was(tmp_path):
    write_csv(pd.DataFrame({"id": ["-xK3", "'tis"]}), tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv", ["id"]).id.tolist() == ["-xK3", "'tis"]


def test_rows_swallowed_by_a_stray_quotation_mark_get_a_warning(tmp_path, caplog):
    table(tmp_path, 'id\ttext\n1\t"Start\n2\tfine\n3\tsize 5"\n')
    assert "row 2" in caplog.text
