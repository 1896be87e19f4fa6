import csv
import json

import pytest

from treelens import TreelensError
from treelens.corpus import catalogue as releases
from treelens.corpus.catalogue import TEST_TREEBANKS, UdTreebank, default_test_treebanks, identify


@pytest.mark.parametrize("name", ["English-EWT", "UD_English-EWT", "en_ewt", "english-ewt:test", "English-EWT/en_ewt"])
def test_a_treebank_has_several_spellings(name):
    assert identify(name, "r2.4") == UdTreebank("2.4", "UD_English-EWT", "en", "test")


@pytest.mark.parametrize(
    ("name", "release", "repository"),
    [
        ("Czech-PDT", "2.15", "UD_Czech-PDT"),
        ("Czech-PDT", "2.16", "UD_Czech-PDTC"),
        ("Czech-PDT", "2.25", "UD_Czech-PDTC"),
        ("Polish-PDB", "2.3", "UD_Polish-SZ"),
        ("Polish-PDB", "2.1", "UD_Polish"),
        ("Portuguese-Bosque", "1.4", "UD_Portuguese-Bosque"),
        ("Portuguese-Bosque", "2.0", "UD_Portuguese"),
        ("Portuguese", "1.4", "UD_Portuguese"),
        # These lead to the right files as they are, and results are stored under them.
        ("cs_fictree", "2.4", "UD_Czech-FICTREE"),
        ("orv_rnc", "2.7", "UD_Old_Russian-RNC"),
    ],
)
def test_a_name_follows_its_treebank_through_the_releases(name, release, repository):
    assert identify(name, release).repository == repository


@pytest.mark.parametrize(
    ("name", "release", "message"),
    [
        ("gl", "2.13", "first appeared in 2.14"),
        ("cy", "2.18", "Welsh has no PUD"),
        ("English", "2.4", "did you mean 'en'"),
        ("xnt_abc", "2.18", "in full, as 'Language-Name/xnt_abc'"),
        ("English-EWT/en_gum", "2.4", "not a UD treebank's folder and file"),
        ("English-EWT/en_ewt-ud-dev.conllu:train", "2.4", "two splits"),
        ("en", "3", "unknown UD release"),
    ],
)
def test_a_wrong_name_is_explained(name, release, message):
    with pytest.raises(TreelensError, match=message):
        identify(name, release)


def test_default_test_sets_are_those_that_the_release_has():
    assert default_test_treebanks("pt", "2.12") == ["Portuguese-Bosque"]
    assert default_test_treebanks("cs", "2.16") == ["Czech-PDTC", "Czech-CAC"]
    assert default_test_treebanks("de", "2.3") == ["German-GSD"]
    assert default_test_treebanks("ko", "2.4") == []
    assert {language: default_test_treebanks(language, "2.4") for language in TEST_TREEBANKS} == TEST_TREEBANKS


def test_every_treebank_of_every_release_can_be_named(shared):
    published = json.loads((shared / "ud/releases.json").read_text())["releases"]
    assert list(published) == releases.RELEASES
    for release, about in published.items():
        assert {entry.name for entry in releases.repositories() if entry.is_in(release)} == set(about["treebanks"])
        for repository in about["treebanks"]:
            treebank = identify(repository, release)
            assert treebank.code and treebank.repository == repository
            if "-" in repository:
                assert identify(treebank.prefix, release).repository_names[0] == repository
        for language in TEST_TREEBANKS if release.startswith("2.") else []:
            names = default_test_treebanks(language, release)
            assert names and {identify(name, release).repository for name in names} <= set(about["treebanks"])


def test_every_language_has_its_published_code(shared):
    rows = csv.DictReader((shared / "ud/language_codes.tsv").read_text().splitlines(), delimiter="\t")
    assert releases.language_names() == {row["code"]: row["name"] for row in rows}
