"""Treebanks as people really have them: each file in `cases`, and its kind."""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from support import ROOT, SAMPLE, command, conllu, read_notes

from treelens import TreelensError, read_treebank
from treelens.corpus.reader import Invalid, read
from treelens.corpus.sentence import counted_relations, spaces_after, universal
from treelens.corpus.writer import to_conllu
from treelens.evaluation.gold import gold_tree

CASES = ROOT / "tests/cases"
PLAIN = conllu(["Rain", "fell"])


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "x").write_text(text, "utf-8")
        return tmp_path / "x"

    return write


def conllx(*words):
    """A chain of words, each given as `form coarse-tag fine-tag relation`."""
    lines = []
    for index, word in enumerate(words, 1):
        form, coarse, fine, relation = word.split()
        lines.append(f"{index}\t{form}\t_\t{coarse}\t{fine}\t_\t{index - 1}\t{relation}\t_\t_\n")
    return "".join(lines) + "\n"


@pytest.mark.parametrize("skip_invalid", [False, True])
def test_a_wholly_masked_treebank_is_refused_with_no_warnings(caplog, skip_invalid):
    with pytest.raises(TreelensError, match="without its text"):
        read_treebank(CASES / "masked-all.conllu", skip_invalid=skip_invalid)
    assert not caplog.text


def test_a_masked_sentence_is_skipped_and_listed():
    first, masked, last = read([CASES / "masked-some.conllu"])
    assert (first.position, last.position) == (1, 3)
    assert isinstance(masked, Invalid) and masked.sent_id == "b" and ":10: the sentence lacks its text" in masked.reason
    assert read_notes([CASES / "masked-some.conllu"]).has_faults


@pytest.mark.parametrize(
    ("words", "tags", "masked"),
    [
        ("___ _____ .", "DET NOUN PUNCT", True),
        ("*** ****", "DET NOUN", True),
        ("___ ____", "DT NN", True),
        ("_____ !", "INTJ PUNCT", True),
        ("__________", "SYM", False),
        ("__________", "NFP", False),
        ("*** ***", "PUNCT PUNCT", False),
        ("Name ___ ___", "NOUN X X", False),
    ],
)
def test_masks_are_told_from_real_underscores_and_stars(file, words, tags, masked):
    sentences = list(read([file(conllu(words.split(), tags=tags.split()) + PLAIN)]))
    assert [isinstance(sentence, Invalid) for sentence in sentences] == [masked, False]


def test_masked_words_among_real_ones_are_noted(file):
    notes = read_notes([file(conllu(["____", "fell"], tags=["PROPN", "VERB"]))])
    assert notes.lines() == ["masked words in sentences that were kept: 1"]


def test_the_stanford_converters_escapes_are_restored():
    (sentence,) = read_treebank(CASES / "stanford.conllx")
    assert " ".join(sentence.words) == "Profit ( net ) rose 1/2 point ."


@pytest.mark.parametrize(
    ("text", "word", "expected"),
    [
        ("", "-LCB- PUNCT _ punct", "{"),
        ("", r"and\/or CCONJ CC cc", "and/or"),
        ("# text = -LRB-\n", "-LRB- PUNCT -LRB- punct", "("),
        ("# text = \\/\n", r"\/ SYM NFP dep", r"\/"),
        ("# text = -LRB-\n", "-LRB- NOUN NN dep", "-LRB-"),
        ("", r"\/ SYM _ dep", r"\/"),
    ],
)
def test_an_escape_is_restored_unless_it_is_the_real_text(file, text, word, expected):
    (sentence,) = read_treebank(file(text + conllx(word)))
    assert sentence.words == [expected]
    assert f"# text = {expected}\n" in to_conllu(sentence, [0])


def test_punctuation_in_another_tag_set_is_left_out_with_a_note(caplog):
    (sentence,) = read_treebank(CASES / "other-punctuation.conll")
    gold = gold_tree(sentence, "hoover2021")
    assert (sum(abs(gold.offsets) == 1), gold.total) == (2, 3)
    assert "punctuation was recognised by the tag PU" in caplog.text


@pytest.mark.parametrize(
    ("word", "evidence"),
    [
        ("? $. $. --", "the tag $."),
        ("| Punc Punc ROOT", "the tag Punc"),
        ("~ F FF punct", "the relation punct"),
        ("`` `` `` x", "Penn Treebank tags"),
        ("„ Z : AuxG", "Penn Treebank tags"),
        ("。 wj wj WP", "its characters"),
        ("`` I I x", "its characters"),
        (". X XP pnct", "its characters"),
        ("% N N Atr", None),
        ("' POS POS possessive", None),
        ("- HYPH HYPH HYPH", None),
        ("+ Z Z x", None),
    ],
)
def test_punctuation_is_recognised_by_tag_relation_or_spelling(file, word, evidence):
    path = file(conllx("word N N root", word))
    assert read_treebank(path)[0].upos == ["_", "PUNCT" if evidence else "_"]
    (note,) = read_notes([path]).lines()
    assert note.endswith(f"recognised by {evidence}" if evidence else "no word was recognised as punctuation")


def test_spelling_does_not_overrule_a_treebank_that_marks_its_punctuation(file):
    (sentence,) = read_treebank(file(conllx("1 _ _ root", "- _ _ case", "2 _ _ nmod", ". _ _ punct")))
    assert sentence.upos == ["_", "_", "_", "PUNCT"]


@pytest.mark.parametrize("relation", ["PUNC", "other"])
@pytest.mark.parametrize("tag", ["PUNT_PUNT", "Fp"])
def test_a_tag_for_one_mark_does_not_hide_the_others(file, tag, relation):
    text = (CASES / "tags-for-each-mark.conll").read_text().replace("PUNT_PUNT", tag)
    (sentence,) = read_treebank(file(text.replace("PUNC\t_\t_\n", f"{relation}\t_\t_\n")))
    gold = gold_tree(sentence, "hoover2021")
    assert sentence.upos == ["_", "_", "PUNCT", "_", "PUNCT"]
    assert (sum(abs(gold.offsets) == 1), gold.total) == (2, 2)


@pytest.mark.parametrize("columns", [4, 3])
def test_malt_tab_is_read_with_or_without_relations(file, columns):
    lines = (CASES / "malt-tab.dp").read_text().splitlines()
    sentences = read_treebank(file("\n".join("\t".join(line.split("\t")[:columns]) for line in lines)))
    assert [sentence.heads for sentence in sentences] == [[2, 3, 0, 3], [2, 0, 2, 2]]
    assert sentences[1].relations == (["SUB", "ROOT", "OBJ", "P"] if columns == 4 else ["_"] * 4)
    trees = [gold_tree(sentence, "hoover2021") for sentence in sentences]
    assert sum(sum(abs(gold.offsets) == 1) for gold in trees) == sum(gold.total for gold in trees) == 4


@pytest.mark.parametrize("words", ["# 5 bet", "1 # 2", '" 2 "', "#tag 10 x", "1"])
def test_any_word_may_begin_a_line_of_malt_tab(file, words):
    text = "# sent_id = a\n" + "".join(f"{word}\tNN\t{head}\n" for head, word in enumerate(words.split()))
    (sentence,) = read_treebank(file(text))
    assert (sentence.sent_id, sentence.words) == ("a", words.split())
    assert read_treebank(file(to_conllu(sentence, sentence.heads)))[0].words == words.split()


def test_another_layout_of_malt_tab_s_width_must_be_declared(file):
    with pytest.raises(TreelensError, match="found 4.*global.columns"):
        read_treebank(file("1\tRain\t2\tnsubj\n2\tfell\t0\troot\n"))
    without_ids = "# global.columns = HEAD FORM\n2\tRain\n0\tfell\n"
    assert read_treebank(file(without_ids))[0].words == ["Rain", "fell"]


def spaced(sentence):
    return "".join(word + " " * space for word, space in zip(sentence.words, spaces_after(sentence), strict=True))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "Ferries don't sink (usually). "),
        ({"SpaceAfter=No": "_"}, "Ferries don't sink (usually). "),
        ({"SpaceAfter=No": "_", "# text": "# note"}, "Ferries don't sink ( usually ) . "),
        ({"SpaceAfter=No": "_", "= Ferries": "= Boats"}, "Ferries don't sink ( usually ) . "),
        ({"SpaceAfter=No": "A=b|SpaceAfter=No", "(usually)": "( usually )"}, "Ferries don't sink (usually). "),
        ({"\tn't": "\tnot"}, "Ferries do not sink (usually). "),
        ({"_\n2\tdo": "SpaceAfter=No\n2\tdo"}, "Ferries don'tsink (usually). "),
    ],
)
def test_spaces_come_from_the_marks_or_else_from_the_text(file, changes, expected):
    text = (CASES / "no-space-after.conllu").read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    assert spaced(read_treebank(file(text))[0]) == expected


@pytest.mark.parametrize("language", ["English", "Japanese", "Chinese", "Korean"])
def test_a_real_treebank_s_words_and_spaces_spell_its_text(shared, language):
    for sentence in read_treebank(*shared.glob(f"ud/r2.4/UD_{language}-PUD/*.conllu")):
        assert f"# text = {spaced(sentence).strip()}\n" in sentence.conllu


def test_a_clean_treebank_has_no_notes():
    notes = read_notes([SAMPLE / "fr.conllu"])
    assert notes.lines() == [] and not notes.has_faults


def test_overlapping_ranges_are_named_and_the_words_kept():
    path = CASES / "overlapping-ranges.conllu"
    notes = read_notes([path])
    assert notes.has_faults and notes.faulty_ranges == [f"{path}:3: range 2-3 overlaps range 1-2"]
    (sentence,) = read_treebank(path)
    assert sentence.words == ["can", "not", "swim"] and "2-3" not in sentence.conllu
    stored_earlier = replace(sentence, conllu=path.read_text().strip())
    assert to_conllu(stored_earlier, sentence.heads) == to_conllu(sentence, sentence.heads)


def test_what_we_write_is_valid_whatever_was_read(file, tmp_path):
    sentences = []
    for name in ["overlapping-ranges.conllu", "stanford.conllx", "other-punctuation.conll", "conll2009.conll"]:
        sentences += read_treebank(CASES / name)
    for faulty_range in ["2-1", "2-2", "2-9", "0-1", "1-2", "3-4"]:
        path = file(conllu("abcd").replace("2\tb", f"{faulty_range}\tbc" + "\t_" * 8 + "\n2\tb"))
        assert f":3: range {faulty_range} " in read_notes([path]).lines()[0]
        sentences += read_treebank(path)
    written = [
        to_conllu(replace(sentence, sent_id=str(index)), range(len(sentence.words)))
        for index, sentence in enumerate(sentences)
    ]
    (tmp_path / "out.conllu").write_text("".join(written), "utf-8")
    command(Path(sys.executable).with_name("udvalidate"), "--lang", "ud", "--level", "2", tmp_path / "out.conllu")


def test_conll_2009_is_read():
    (sentence,) = read_treebank(CASES / "conll2009.conll")
    assert (sentence.words, sentence.xpos) == (["Boats", "float"], ["NNS", "VBP"])
    assert (sentence.heads, sentence.relations) == ([2, 0], ["SBJ", "ROOT"])


def test_conll_2009_gives_its_gold_columns_whatever_its_roles(file):
    with_roles = "1 Go go go VB NN _ _ 0 2 ROOT SBJ Y go.01 _ A0\n2 . . . . NN _ _ 1 0 P ROOT _ _ A1 _\n\n"
    text = with_roles.replace(" ", "\t") + (CASES / "conll2009.conll").read_text()
    first, second = read_treebank(file(text))
    assert (first.heads, first.relations, first.upos) == ([0, 1], ["ROOT", "P"], ["_", "PUNCT"])
    assert second.heads == [2, 0]


def test_an_unknown_layout_is_not_called_cut_off_and_can_be_declared(file):
    conll_2008 = (
        "1 Boats boat NNS NNS Boats boat NNS 2 SBJ _ A1 _\n2 float float VBP VBP float float VBP 0 ROOT f _ _\n"
    )
    conll_2008 = conll_2008.replace(" ", "\t")
    with pytest.raises(TreelensError, match="found 13.*global.columns") as refusal:
        read_treebank(file(conll_2008))
    assert "cut off" not in str(refusal.value)
    declared = "# global.columns = ID FORM LEMMA XPOS A B C D HEAD DEPREL E F G\n"
    assert read_treebank(file(declared + conll_2008))[0].relations == ["SBJ", "ROOT"]


def test_a_sud_feature_does_not_make_another_relation():
    sentences = read_treebank(CASES / "sud-labels.conllu")
    relations = Counter(relation for each in sentences for relation in gold_tree(each, "hoover2021").relations)
    assert relations == {"subj": 2}


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("root nsubj:pass compound:prt", "root nsubj compound"),
        ("root comp:obj comp:aux@pass compound:prt", "root comp:obj comp:aux compound:prt"),
        ("root conj:dicto", "root conj:dicto"),
        ("root flat@name", "root flat"),
    ],
)
def test_subtypes_are_merged_in_ud_and_kept_in_sud(file, labels, expected):
    (sentence,) = read_treebank(file(conllx(*(f"w X _ {label}" for label in labels.split()))))
    assert counted_relations(sentence) == expected.split()
    assert universal(sentence.relations[1]) == expected.split()[1]


def test_real_sud_loses_only_its_features(shared):
    (path,) = (shared / "sud/2.12/SUD_English-PUD").glob("*.conllu")
    for sentence in read_treebank(path):
        assert counted_relations(sentence) == [label.split("@")[0] for label in sentence.relations]
