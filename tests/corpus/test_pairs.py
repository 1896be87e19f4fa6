"""Files of minimal pairs, as people save them."""

import csv
import gzip
import io
import json

import pytest

import treelens

PAIRS = [('"Yes," she said; fine.', "She say\tfine."), ("Où sont les clés ?", "Où est les clés ?"), ("NA", "=1+1")]


def table(separator=",", header=("good", "bad"), **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **options).writerows([header, *PAIRS])
    return text.getvalue()


JSON_LINES = "".join(json.dumps({"sentence_good": good, "sentence_bad": bad}) + "\n" for good, bad in PAIRS)
SAVED = {
    "commas": table().encode(),
    "tabs": table("\t", lineterminator="\n").encode(),
    "semicolons with a mark": table(";").encode("utf-8-sig"),
    "Excel's Unicode text": table("\t").encode("utf-16"),
    "old Mac": table(lineterminator="\r").encode(),
    "all quoted": table(quoting=csv.QUOTE_ALL).encode(),
    "spaces after commas": table(quoting=csv.QUOTE_ALL).replace('","', '", "').encode(),
    "Excel's hint": ("sep=;\r\n" + table(";")).encode(),
    "empty rows and columns": ("\r\n,,\r\n" + table().replace("\r\n", ",,\r\n,,\r\n\r\n")).encode(),
    "other names": table(header=(" Grammatical ", "Sentence Bad")).encode(),
    "JSON lines": f"\ufeff\n{JSON_LINES}\n".encode(),
    "gzipped": gzip.compress(JSON_LINES.encode()),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_clean_file_s_pairs(tmp_path, content):
    (tmp_path / "mine.txt").write_bytes(content)
    read = [(pair.good, pair.bad, pair.paradigm, pair.pair) for pair in treelens.read_pairs(tmp_path / "mine.txt")]
    assert read == [(good, bad, "mine", number) for number, (good, bad) in enumerate(PAIRS)]


def test_columns_are_found_by_keyword_and_blimp_s_by_their_names(tmp_path):
    (tmp_path / "a.csv").write_text("good,UID,right,pairID,wrong\nx,agreement,A.,7,B.\n")
    (pair,) = treelens.read_pairs(tmp_path / "a.csv", good="right", bad="Wrong")
    assert (pair.good, pair.bad, pair.paradigm, pair.pair) == ("A.", "B.", "agreement", 7)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"good,bad\na,b\n\nc, \n", "a.csv:4: the bad sentence is empty"),
        (b'good,bad\n"a\nb",c\nd\n', "a.csv:4: the bad sentence is empty"),
        (b"good,grammatical,bad\na,b,c\n", "a.csv:2: the columns 'good' and 'grammatical' are ambiguous"),
        (b"good,bad,bad\na,b,c\n", "a.csv:2: the columns 'bad' and 'bad' are ambiguous"),
        (b"one,two\na,b\n", "a.csv:2: there is no column for the good sentence among 'one', 'two'"),
        (b"good,bad\nYes, it is,No\n", "a.csv:2: has more cells than there are columns"),
        (b'good\tbad\n"Yes," she said\tNo\n', "a.csv:2: a quotation mark"),
        (b'good,bad\na,"b\nc,d\n', "a.csv:2: a quotation mark"),
        (b"good,bad,\nYes, it is,No\n", "a.csv:2: has more cells than there are columns"),
        (b"good,bad\n", "holds no pairs"),
        (b"", "holds no pairs"),
        ("good,bad\nclé,b\n".encode("cp1252"), "a.csv:2: byte 0xE9 is not UTF-8"),
        (b"PK\x03\x04", "spreadsheet"),
        (b'{"good": "a", "bad": "b"}\n{"good": "a"\n', "a.csv:2: is not one JSON object"),
        (b'[{"good": "a", "bad": "b"}]', "a.csv:1: is not one JSON object"),
        (b'{"good": 3, "bad": "b"}', "a.csv:1: the good sentence is not text"),
    ],
)
def test_a_fault_is_named_with_its_file_and_row(tmp_path, content, cause):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(treelens.TreelensError, match=cause):
        treelens.read_pairs(tmp_path / "a.csv")
