"""The tests and the tables that rest on them. The intervals' coverage is in test_evaluation.py."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import cli, edges, sample, stored

import treelens
from treelens.core.table import names
from treelens.evaluation.statistics import cross_validated, holm, interval, paired_p
from treelens.methods.attention import MODEL_HEADS
from treelens.methods.attention.tables import Profile, head_correlation

HEADS = "systems/attention/tiny/pretrained"


def test_the_paired_test_agrees_with_enumerating_every_swap():
    generator = np.random.default_rng(0)
    for _ in range(20):
        differences = generator.integers(-3, 6, size=9)
        sums = np.array(list(product([-1, 1], repeat=9))) @ differences
        assert paired_p(differences) == pytest.approx(np.mean(np.abs(sums) >= abs(differences.sum())), abs=0.015)
    assert paired_p([0, 0]) == paired_p([]) == 1


def test_by_simulation_a_difference_s_interval_covers_and_the_test_keeps_its_level():
    generator, covered, rejected = np.random.default_rng(1), [], []
    for seed in range(300):
        total, ease = generator.integers(5, 40, size=80), generator.beta(4, 4, size=80)
        one, alike, worse = (generator.binomial(total, ease * skill) for skill in (1, 1, 0.9))
        low, high = interval(one - worse, total, seed)
        covered.append(low <= 0.05 <= high)
        rejected.append(paired_p(one - alike, seed) < 0.05)
    assert 0.91 < np.mean(covered) < 0.98 and 0.015 < np.mean(rejected) < 0.08


def test_holm_s_correction():
    np.testing.assert_allclose(holm([0.04, np.nan, 0.01, 0.03, 0.6]), [0.09, np.nan, 0.04, 0.09, 0.6])


def test_cross_validation_removes_the_gain_from_choosing_among_equal_heads():
    draws = np.random.default_rng(0).binomial(20, 0.4, size=(200, 30, 144))
    assert np.mean([counts.mean(0).max() for counts in draws]) > 8.9
    assert np.mean([cross_validated(counts).mean() for counts in draws]) == pytest.approx(8, abs=0.12)
    draws[0, :, 7] = 20
    assert (cross_validated(draws[0]) == 20).all()


def by_sentence(folder):
    """Correct edges as (sentences, channels), counted from the stored trees."""
    trees = treelens.load_trees(folder).query("headline and protocol == 'ravishankar2021'")
    trees["correct"] = [len(edges(row.heads) & edges(sample()[row.position - 1].heads)) for row in trees.itertuples()]
    return np.array(trees.groupby("position")["correct"].agg(list).tolist())


def test_a_best_head_s_row_has_its_cross_validated_figure_and_a_corrected_test(wide):
    rows = stored(wide, "best_heads").query("variant == 'pretrained' and annotation.isna()")
    row, heads = rows.set_index("language").loc["en"], by_sentence(wide / HEADS / "en")
    fair = [heads[at, np.delete(heads, np.s_[at % 10 :: 10], 0).sum(0).argmax()] for at in range(len(heads))]
    assert row["cross_validated"] == sum(fair) / row["total"]
    assert row["p"] == paired_p(fair - by_sentence(wide / "systems/baselines/adjacent/en")[:, 0])
    rows = stored(wide, "best_heads").query("variant == 'random' and annotation.isna()")
    assert len(rows) == 2 and rows["p_adjusted"].tolist() == holm(rows["p"]).tolist() != rows["p"].tolist()
    every = stored(wide, "systems").query("sentences > 1")
    assert every["low"].notna().all() and every["p"].notna().equals(every["model"].notna())


def test_non_adjacent_uuas_counts_only_longer_gold_edges(wide):
    long = [{edge for edge in edges(each.heads) if max(edge) - min(edge) > 1} for each in sample()[:12]]
    trees = treelens.load_trees(wide / HEADS / "en").query("layer == 2 and head == 1")["heads"]
    table = stored(wide, "uuas").query("language == 'en' and subset == 'all' and protocol == 'ravishankar2021'")
    table = table[table["annotation"].isna()]
    (row,) = table.query("method == 'attention' and variant == 'pretrained' and layer == 2 and head == 1").itertuples()
    assert row.long_correct == sum(len(own & edges(heads)) for own, heads in zip(long, trees, strict=True)) > 0
    assert row.long_uuas == row.long_correct / sum(map(len, long))
    assert table.query("method == 'adjacent'")["long_uuas"].tolist() == [0]


def test_any_two_systems_are_compared_on_the_sentences_that_they_share(wide):
    heads, ensemble = wide / HEADS / "en", wide / "systems/ensemble/tiny/selected/en"
    found = treelens.compare(ensemble, heads, other_head=(2, 1))
    difference = by_sentence(ensemble)[:, 0] - by_sentence(heads)[6:, 2]
    assert (found["sentences"], found["p"]) == (6, paired_p(difference))
    assert found["low"] < found["difference"] == difference.sum() / found["total"] < found["high"]
    assert "cross-validation" in cli("compare", heads, wide / "systems/baselines/adjacent/en").stdout
    for other, message in [
        (wide / HEADS / "fr", "not scored on the same sentences"),
        (wide / "systems/imported/theirs/en", "share no protocol"),
        (wide, "not one system's folder"),
    ]:
        with pytest.raises(treelens.TreelensError, match=message):
            treelens.compare(heads, other)


def test_trees_in_memory_are_compared_with_stored_ones_on_any_of_their_sentences_in_any_order(wide):
    def adjacent(sentences):
        return treelens.decode(treelens.score(sentences, "adjacent"), protocol="ravishankar2021")

    heads, stored_adjacent = wide / HEADS / "en", wide / "systems/baselines/adjacent/en"
    assert treelens.compare(heads, adjacent(sample()[:12])) == treelens.compare(heads, stored_adjacent)
    some = treelens.compare(heads, adjacent([sample()[index] for index in (9, 2, 20, 5)]), head=(2, 1))
    difference = (by_sentence(heads)[:, 2] - by_sentence(stored_adjacent)[:, 0])[[2, 5, 9]]
    assert (some["sentences"], some["difference"]) == (3, difference.sum() / some["total"])
    with pytest.raises(treelens.TreelensError, match="2 sentences have position 1"):
        treelens.compare(heads, adjacent([sample()[0], sample("fr")[0]]))


def test_attention_and_cpmi_are_compared_on_cpmi_s_sample(wide):
    (row,) = stored(wide, "attention_against_cpmi").itertuples()
    cpmi = treelens.load_trees(wide / "systems/cpmi/tiny/context-0/en")
    heads = by_sentence(wide / HEADS / "en")[cpmi["position"].unique() - 1]
    total = sum(len(sample()[position - 1].words) for position in cpmi["position"].unique())
    assert (row.sentences, row.attention) == (5, heads.sum(0).max() / total)
    assert row.cpmi == by_sentence(wide / "systems/cpmi/tiny/context-0/en").sum() / total


def test_a_language_s_best_head_is_scored_in_every_other(wide):
    uuas = stored(wide, "uuas").query("method == 'attention' and variant == 'pretrained' and annotation.isna()")
    transfer = stored(wide, "head_transfer").query("variant == 'pretrained'")
    both = transfer.merge(uuas, on=["language", "layer", "head"])
    assert len(both) == 16 and both["uuas_x"].equals(both["uuas_y"])
    own = transfer.query("language == chosen_on").set_index("language")["uuas"]
    assert own.to_dict() == uuas.groupby("language")["uuas"].max().to_dict()
    profile = uuas.groupby("language")["uuas"].agg(list)
    pair = stored(wide, "head_correlation").query("variant == 'pretrained' and language + other_language == 'enfr'")
    assert pair.query("relation.isna()")["spearman"].item() == pytest.approx(stats.spearmanr(*profile[["en", "fr"]])[0])


def test_head_profiles_are_correlated_by_rank_for_each_shared_relation():
    generator = np.random.default_rng(0)
    one, other = (pd.DataFrame(generator.integers(9, size=(30, 3)), columns=["", "obj", name]) for name in "xy")
    heads = pd.MultiIndex.from_product([range(1, 6), range(1, 7)])
    one, other, conditions = one.set_axis(heads), other.set_axis(heads), dict.fromkeys(names(MODEL_HEADS))
    profiles = [Profile(conditions | {"language": "a"}, one), Profile(conditions | {"language": "b"}, other[::-1])]
    (found,) = map(pd.DataFrame, head_correlation(profiles, None))
    assert found["relation"].fillna("").tolist() == ["", "obj"]
    assert found["spearman"].tolist() == pytest.approx([stats.spearmanr(one[n], other[n])[0] for n in ("", "obj")])


def test_every_two_estimates_of_pmi_have_a_headline_agreement_though_decoded_differently(wide):
    rows = stored(wide, "agreement").query("headline and protocol == 'hoover2021'")
    assert len(rows) == 6 and {*rows["method"], *rows["other_method"]} == {"cpmi", "pos_cpmi", "word2vec", "lstm"}
