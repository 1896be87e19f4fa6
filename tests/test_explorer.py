"""The page in headless Chromium."""

import json
import shutil

import numpy as np
import pytest
from channels_study import LAYERS, channels_results
from playwright.sync_api import sync_playwright
from support import edges, need, run_jobs, sample, stored
from wide_study import ARABIC, FORMULA, HOSTILE, THAI

import treelens


@pytest.fixture(scope="module")
def browser():
    need(shutil.which("chromium"), "chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, wide):
    """Whatever a test does with it, there must be no error, no dialog and no request to the network."""
    page, requests, faults = browser.new_page(viewport={"width": 1400, "height": 900}), [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog", "requestfailed"):
        page.on(event, lambda fault: faults.append(fault))
    page.goto((wide / "report/index.html").as_uri())
    page.wait_for_selector("#explorer[data-shown]")
    yield page
    assert faults == [] and all(url.startswith("file:") for url in requests)
    page.close()


def pick(page, **labels):
    for control, label in labels.items():
        page.select_option(f"#{control}", label)
        page.wait_for_selector("#explorer[data-shown]")


def words(page):
    return page.locator("#trees .word").all_text_contents()


def test_the_controls_show_the_stored_tree_and_matrix(page, wide):
    folder = wide / "systems/attention/tiny/pretrained/fr"
    trees, matrices = treelens.load_trees(folder), treelens.load_scores(folder)
    pick(page, language="fr")
    positions = page.locator("#sentence option").evaluate_all("options => options.map(option => Number(option.value))")
    assert len(positions) == 2
    for position, (channel, head) in zip(positions, [(1, "1-2"), (2, "2-1")], strict=True):
        pick(page, sentence=str(position), head=head)
        gold, decoded = sample("fr")[position - 1], edges(trees.query("position == @position")["heads"].iloc[channel])
        assert words(page) == gold.words
        counts = [page.locator(f"#trees .decoded-{verdict}").count() for verdict in ("right", "wrong")]
        assert counts == [len(decoded & edges(gold.heads)), len(decoded - edges(gold.heads))]
        shown = [float(title.rpartition(" ")[2]) for title in page.locator("#matrix title").all_text_contents()]
        np.testing.assert_allclose(shown, matrices[position - 1][channel].ravel(), atol=0.01)
    above, word, below = (
        page.locator(f"#trees {part}").first.bounding_box() for part in ("[class^=gold]", ".word", "[class^=decoded]")
    )
    assert above["y"] < word["y"] < below["y"] and page.locator("#matrix").bounding_box()["x"] > word["x"]


def test_a_directed_tree_has_arrows_and_a_gold_root_is_named(page, wide):
    pick(page, language="en")
    assert page.locator("#trees [class^=decoded] .arrow").count() == 0 < page.locator("#trees .arrow").count()
    page.select_option(
        "#system",
        label=next(name for name in page.locator("#system option").all_text_contents() if "gold root" in name),
    )
    page.wait_for_selector("#explorer[data-shown]")
    pick(page, head="layer 2")
    position = int(page.input_value("#sentence"))
    trees = treelens.load_trees(wide / "systems/layer_attention/tiny/pretrained/en")
    (heads,) = trees.query("position == @position and layer == 2 and root == 'gold'")["heads"]
    right = sum(head == gold != 0 for head, gold in zip(heads, sample()[position - 1].heads, strict=True))
    assert page.locator("#trees .decoded-right .arrow").count() == right
    assert page.locator("#trees [class^=decoded] .arrow").count() == len(heads) - 1


def test_every_system_of_a_language_opens(page, wide):
    pick(page, language="en")
    systems = page.locator("#system option").all_text_contents()
    assert len(systems) == len(stored(wide, "excerpts").query("language == 'en'")) / 2 > 12
    for system in systems:
        pick(page, system=system)
        assert page.locator("#trees [class^=gold]").count() == page.locator("#trees [class^=decoded]").count() > 0
        has_channels = any(method in system for method in ("attention", "perturbed masking", "structural probe"))
        assert page.locator("#head").is_visible() == has_channels, system


def test_a_click_on_either_heat_map_opens_that_head(page):
    for cell, head in [(1, "2-2"), (2, "1-1")]:
        page.locator("#heads rect").nth(cell).click()
        assert page.input_value("#head") == head
    image = page.locator("img[data-panels]").first
    panel = json.loads(image.get_attribute("data-panels"))[1]
    (left, bottom, width, height), box = panel["box"], image.bounding_box()
    image.click(position={"x": (left + 0.25 * width) * box["width"], "y": (1 - bottom - 0.75 * height) * box["height"]})
    page.wait_for_selector("#explorer[data-shown]")
    assert [page.input_value(control) for control in ("#language", "#head")] == ["fr", "2-1"]


def test_layers_have_their_own_control_strip_and_heat_map(page, once):
    results = channels_results(once)
    page.wait_for_load_state("networkidle")  # leaving the page would fail its pending requests
    page.goto((results / "report/index.html").as_uri())
    page.wait_for_selector("#explorer[data-shown]")
    pick(page, language="en", system="weights.txt depth probe")
    assert page.input_value("#head") == "layer 2" and page.inner_text("label:has(#head)").startswith("Layer")
    page.locator("#heads rect").nth(2).click()
    assert page.input_value("#head") == "layer 3" and "null" not in page.inner_text("#explorer")
    position = int(page.input_value("#sentence"))
    (heads,) = treelens.load_trees(results / LAYERS).query("position == @position and layer == 3")["heads"]
    assert page.locator("#trees .decoded-wrong").count() == len(edges(heads) - edges(sample()[position - 1].heads))
    image = page.locator("img[alt='UUAS by layer: weights.txt depth probe']")
    (left, bottom, width, height), box = json.loads(image.get_attribute("data-panels"))[1]["box"], image.bounding_box()
    image.click(position={"x": (left + width / 2) * box["width"], "y": (1 - bottom - height / 6) * box["height"]})
    page.wait_for_selector("#explorer[data-shown]")
    assert [page.input_value(control) for control in ("#language", "#head")] == ["fr", "layer 1"]
    pick(page, system="grid")
    assert page.inner_text("label:has(#head)").startswith("Head") and page.locator("#heads rect").count() == 4
    pick(page, system="Flat")
    assert not page.locator("#head").is_visible()


def test_arabic_runs_right_to_left_and_words_never_overlap(page):
    for position, expected, order in [("1", ARABIC, -1), ("2", THAI, 1)]:
        pick(page, language="ar", sentence=position)
        boxes = [word.bounding_box() for word in page.locator("#trees .word").all()][::order]
        assert words(page) == expected
        assert all(one["x"] + one["width"] < other["x"] for one, other in zip(boxes, boxes[1:], strict=False))


def test_treebank_text_stays_text_and_every_image_loads(page):
    pick(page, language=FORMULA)
    assert words(page) == HOSTILE and HOSTILE[0] in page.inner_text("#sentence")
    assert page.locator("i, td script, h3 b").count() == 0 and FORMULA in page.inner_text("#data")
    assert page.evaluate("Promise.all([...document.images].map(i => (i.loading = 'eager', i.decode())))")


def test_the_sample_is_bounded_and_outlives_the_matrices(tmp_path):
    config = {"results": str(tmp_path), "treebanks": {"bundled": "en"}, "report": {"sentences": 4, "max_words": 12}}
    run_jobs(config, ["fetch_treebank", "score_baseline", "decode", "evaluate"])
    next(tmp_path.rglob("scores.parquet")).unlink()
    kept = stored(run_jobs(config, ["aggregate"]), "excerpts").query("protocol == 'hoover2021'")
    assert len(kept) == 4 and kept["forms"].map(len).max() <= 12 < max(len(each.words) for each in sample())
    assert kept["shades"].map(len).equals(kept["forms"].map(len) ** 2)
