"""Scores by length and by part of speech, and the sentences that are most wrong."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from support import cli, edges, sample, sentence, stored

import treelens

ATTENTION, ADJACENT = "systems/attention/tiny/pretrained/en", "systems/baselines/adjacent/en"


def random_trees(sentences, protocol):
    generator = np.random.default_rng(0)
    arrays = [generator.random((2, len(each.words), len(each.words))) for each in sentences]
    return treelens.decode(treelens.Scores.from_arrays(sentences, arrays), protocol=protocol)


@pytest.mark.parametrize("protocol", ["ravishankar2021", "hoover2021"])
@pytest.mark.parametrize("by", ["sentence_length", "arc_length", "upos"])
def test_each_grouping_is_a_plain_count(by, protocol):
    sentences = [*sample(), sentence(["Yes"], position=99)]
    trees, correct, total = random_trees(sentences, protocol), Counter(), Counter()
    for each, heads in zip(sentences, trees.heads, strict=True):
        kept = [word for word, tag in enumerate(each.upos, 1) if tag != "PUNCT" or protocol == "ravishankar2021"]
        for word in kept:
            head = each.heads[word - 1]
            if head or (by, protocol) == ("sentence_length", "ravishankar2021"):
                length = head and abs(kept.index(word) - kept.index(head))
                group = {"sentence_length": len(each.words), "arc_length": length, "upos": each.upos[word - 1]}[by]
                total[group] += 1
                correct[group] += frozenset((word, head)) in edges(heads[1])
    rows = treelens.evaluate(trees, by=by).query("layer == 2 and total > 0").set_index(by)
    assert rows["total"].to_dict() == total and rows["correct"].to_dict() == {group: correct[group] for group in total}
    assert rows["correct"].sum() == treelens.evaluate(trees)["correct"][1]


@pytest.mark.parametrize("by", ["sentence_length", "arc_length", "upos"])
def test_a_study_has_the_same_rows_for_its_best_head(wide, by):
    query = "method == 'attention' and variant == 'pretrained' and language == 'en' and subset == 'all'"
    in_study = stored(wide, f"by_{by}").query(query).reset_index(drop=True)
    ((layer, head),) = set(zip(in_study["layer"], in_study["head"], strict=True))
    assert [[layer, head]] == stored(wide, "systems").query(f"{query} and annotation.isna()")[
        ["layer", "head"]
    ].values.tolist()
    scores = treelens.Scores.from_arrays(sample()[:12], treelens.load_scores(wide / ATTENTION, layer, head))
    in_memory = treelens.evaluate(treelens.decode(scores, protocol="ravishankar2021", symmetrisation="product"), by=by)
    pd.testing.assert_frame_equal(in_study[[by, "correct", "total"]], in_memory[[by, "correct", "total"]])


def test_the_command_lists_the_most_missed_and_the_most_different_sentences(wide):
    def found(system, query):
        trees = treelens.load_trees(wide / system).query(f"protocol == 'ravishankar2021' and headline{query}")
        return np.array(
            [len(edges(heads) & edges(each.heads)) for heads, each in zip(trees["heads"], sample(), strict=False)]
        )

    head, adjacent = found(ATTENTION, " and layer == 2 and head == 1"), found(ADJACENT, "")
    missed = np.array([len(each.words) - 1 for each in sample()[:12]]) - head
    for others, size in (([], missed), ([wide / ADJACENT], np.abs(head - adjacent))):
        printed = cli("errors", wide / ATTENTION, *others, "--head", "2-1", "--count", 3).stdout
        listed = [int(position) for position in re.findall(r"\(position (\d+)\)", printed)]
        assert [size[position - 1] for position in listed] == sorted(size, reverse=True)[:3]
    (name,) = set(stored(wide, "best_heads").query("variant == 'pretrained'")["model"])
    assert name.startswith("/") and "%2F" not in cli("errors", wide / ADJACENT, wide / ATTENTION).stdout
    assert cli("errors", wide / ATTENTION, wide / ATTENTION).stdout.startswith("None of 12 sentences")
    assert (
        "same sentences" in cli("errors", wide / ATTENTION, wide / ADJACENT.replace("/en", "/fr"), check=False).stderr
    )
