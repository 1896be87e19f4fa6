import csv
import gzip
import re
import unicodedata

import conllu as library
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SAMPLE, conllu, sample

from treelens import TreelensError, read_treebank
from treelens.corpus import text
from treelens.corpus.formats import MAX_SENTENCE_LINES
from treelens.corpus.raw import raw_sentence
from treelens.corpus.reader import MAX_FAULTS

CLEAN = (SAMPLE / "fr.conllu").read_text("utf-8")
GOOD = conllu(["a", "b", "c"])


def content(sentences):
    return [(each.position, each.words, each.upos, each.heads, each.relations) for each in sentences]


def read(folder, data, **options):
    path = folder / 'l\'été "树" $x.conllu'
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return read_treebank(path, **options)


def columns(order):
    lines = (line.split("\t") for line in CLEAN.split("\n"))
    return "\n".join("\t".join(cells[i] for i in order) if len(cells) > 1 else cells[0] for cells in lines)


ORDINARY = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "no final newline": CLEAN.rstrip(),
    "extra blank lines": "\n\n" + CLEAN.replace("\n\n", "\n\n\n\n"),
    "whitespace lines": CLEAN.replace("\n\n", "\n \t\n"),
    "padded by a spreadsheet": "\n".join(line + "\t" * (11 - line.count("\t")) for line in CLEAN.split("\n")),
    "no comments": re.sub(r"(?m)^#.*\n", "", CLEAN),
    "repeated ids": re.sub(r"sent_id = .*", "sent_id = same", CLEAN),
    "gzip": gzip.compress(CLEAN.encode()),
    "all at once": gzip.compress(unicodedata.normalize("NFD", CLEAN).rstrip().replace("\n", "\r\n").encode("utf-16")),
    "conll-x": re.sub(r"(?m)^(#|\d+-).*\n", "", columns(range(8))),
    "conll-u plus": "# global.columns = ID UPOS FORM DEPREL HEAD PARSEME:MWE\n" + columns([0, 3, 1, 7, 6, 9]),
}
BROKEN = {
    "cycle": (GOOD + conllu("abc", [0, 3, 2]), r":8: cycle"),
    "own head": (conllu("ab", [0, 2]), r":3: cycle"),
    "no root": (conllu("ab", [2, 1]), r":2: no root"),
    "cycle beside two roots": (conllu("abcd", [0, 0, 4, 3]), r":4: cycle"),
    "wild head": (conllu("ab", [0, 7]), r":3: head '7' is out of range"),
    "negative head": (conllu("ab", [0, -1]), r":3: head '-1' is out of range"),
    "a word without a head": (conllu("ab", [0, "_"]), r":3: the head is unannotated"),
    "a sentence without heads": (conllu("ab", ["_", "_"]) + GOOD, r":2: the head is unannotated"),
    "a gap, and no heads": (conllu("abc", "___").replace("3\tc", "4\tc"), r":4: gap in the word ids"),
    "gap": (GOOD.replace("3\tc", "4\tc"), r":4: gap in the word ids"),
    "joined sentences": (GOOD.rstrip() + "\n" + GOOD, r":6: .*blank line may be missing"),
    "cut in a row": (GOOD[:-9], r":4: .*cut off"),
    "cut between rows": ("# text = a b c d\n" + GOOD.rstrip(), r":5: .*cut off"),
    "cut after comments": (GOOD + "# sent_id = 2\n", r":6: .*cut off"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:500], r":1: .*cut off"),
    "empty": ("", r":1: the file is empty"),
    "html": ("<!DOCTYPE html>\n<html>Not found</html>", r":1: is an HTML"),
    "git lfs": ("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", r":1: is a Git LFS pointer"),
    "no forms": (conllu("___") * 3, r":1: .*without its text"),
    "latin-1": (conllu(["a", "é"]).encode("latin-1"), r":3: .*legacy encoding"),
    "utf-16 without a mark": (GOOD.encode("utf-16-le"), r":1: .*UTF-16 without its mark"),
    "spaces": (GOOD.replace("\t", " "), r":2: columns are separated by spaces"),
    "quoted cells": (conllu(["a", '""""']), r":3: a spreadsheet"),
    "colour codes": ("\x1b[32m" + GOOD, r":1: .*colour codes"),
    "long line": (conllu(["a" * text.MAX_LINE_CHARACTERS]), r":2: .*limit"),
    "long sentence": (conllu("a" * (MAX_SENTENCE_LINES + 1)), r":5001: .*limit"),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file_reads_as_the_clean_one(tmp_path, name):
    assert content(read(tmp_path, ORDINARY[name])) == content(sample("fr"))


def test_a_treebank_may_be_split_over_files(tmp_path):
    first, separator, second = CLEAN.partition("# sent_id = fr-9\n")
    (tmp_path / "a").write_text(first.rstrip(), "utf-8")
    (tmp_path / "b").write_text(separator + second, "utf-16")
    assert read_treebank(tmp_path / "a", tmp_path / "b") == sample("fr")


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_refused_with_its_line_and_cause(tmp_path, name):
    with pytest.raises(TreelensError, match=r"x\.conllu" + BROKEN[name][1]):
        read(tmp_path, BROKEN[name][0])


def test_faults_are_listed_together_up_to_a_limit(tmp_path):
    for count, listed in [(3, 3), (100, MAX_FAULTS)]:
        with pytest.raises(TreelensError) as refusal:
            read(tmp_path, (GOOD + conllu("ab", [0, 2])) * count)
        assert str(refusal.value).count("cycle: word 2") == listed


def test_skipping_invalid_sentences_keeps_the_others_positions(tmp_path):
    kept = read(tmp_path, GOOD + conllu("ab", [0, 2]) + GOOD + conllu("ab", "__"), skip_invalid=True)
    assert [each.position for each in kept] == [1, 3]


def test_the_size_limit_counts_decompressed_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 100_000)
    with pytest.raises(TreelensError, match="limit for one file"):
        read(tmp_path, gzip.compress(GOOD.encode() * 10_000))


def test_ranges_and_empty_nodes_are_not_words(tmp_path):
    blank = "\t_" * 8
    data = GOOD.replace("1\ta", f"0.1\tgone{blank}\n1-2\tab{blank}\n1\ta").replace("3\tc", f"2.1\tgone{blank}\n3\tc")
    assert content(read(tmp_path, data)) == content(read(tmp_path, GOOD))


def test_penn_escapes_and_punctuation_tags_are_understood(tmp_path):
    data = conllu(["-LRB-", r"1\/2", "-RRB-", "''", "$"], tags=["-LRB-", "CD", "-RRB-", "''", "$"])
    (each,) = read(tmp_path, data)
    assert each.words == ["(", "1/2", ")", "''", "$"]
    assert [tag == "PUNCT" for tag in each.upos] == [True, False, True, True, False]


def test_colour_codes_in_plain_text_do_not_become_words():
    with pytest.raises(TreelensError, match="line 4 .*colour codes"):
        raw_sentence(4, "Rain \x1b[01;31mfell\x1b[m.", tokenised=False)


forms = st.text(st.characters(codec="utf-8", exclude_characters="\t\n\r\0"), min_size=1, max_size=8)
forms = forms.filter(lambda form: form == form.strip(" ") and '""' not in form)
odd_forms = st.sampled_from(["#", "_", "100 000", "\u200b", "\ue000", "a\u200db", "\u2028", "\x85", "\ufeff", '"'])


@given(st.lists(st.lists(forms | odd_forms, max_size=5), min_size=1, max_size=3), st.sampled_from(["utf-8", "utf-16"]))
def test_any_form_comes_back_in_its_place(tmp_path_factory, corpus, encoding):
    corpus = [["first", *words] for words in corpus]
    found = read(tmp_path_factory.getbasetemp(), "".join(map(conllu, corpus)).encode(encoding))
    assert [each.words for each in found] == [[unicodedata.normalize("NFC", w) for w in words] for words in corpus]


@given(st.integers(0, 600), st.integers(0, 5), st.binary(max_size=4))
def test_any_damage_gives_trees_or_a_clear_error(tmp_path_factory, start, length, junk):
    data = CLEAN.encode()[:900]
    try:
        found = read(tmp_path_factory.getbasetemp(), data[:start] + junk + data[start + length :], skip_invalid=True)
    except TreelensError as error:
        assert re.search(r"conllu:\d+: ", str(error))
    else:
        assert all(0 in each.heads and len(each.heads) == len(each.words) for each in found)


@pytest.mark.slow
def test_every_mirrored_file_has_the_counts_in_its_manifest(shared):
    rows = list(csv.DictReader((shared / "ud/MANIFEST.tsv").open(), delimiter="\t"))
    assert len(rows) > 50
    for row in rows:
        found = read_treebank(shared / "ud" / row["release"] / row["treebank"] / row["file"])
        assert (len(found), sum(len(each.words) for each in found)) == (int(row["sentences"]), int(row["words"])), row


def test_a_real_treebank_reads_as_in_the_conllu_library(shared):
    path = shared / "ud/r2.4/UD_French-GSD/fr_gsd-ud-test.conllu"
    theirs = [[row for row in each if isinstance(row["id"], int)] for each in library.parse(path.read_text("utf-8"))]
    expected = [([row["form"] for row in each], [row["head"] for row in each]) for each in theirs]
    assert [(each.words, each.heads) for each in read_treebank(path)] == expected
