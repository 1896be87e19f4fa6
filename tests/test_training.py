from itertools import islice

import numpy as np
import plain
import pytest
import torch
import transformers as hf
from safetensors.torch import load_file
from support import SAMPLE, conllu, record, run_jobs, sample
from udtools import udeval
from ufal.chu_liu_edmonds import chu_liu_edmonds

import treelens
from treelens.corpus.sampling import choose_positions
from treelens.models.alignment import Aligner
from treelens.models.backend import Backend
from treelens.models.checkpoint import locate
from treelens.models.tuned_weights import Weights, load_weights
from treelens.stages import train as stage
from treelens.training import loop, schedule
from treelens.training.optimiser import Optimiser
from treelens.training.parser import Example, ParserModel
from treelens.training.predict import StoredParser

UP_TO_TRAINING = ("fetch_treebank", "fetch_model", "train")
# How each variant's tensors are spelled in BERT's families and in DistilBERT, apart from the package's own table.
KEY, QUERY = ("self.key.", "k_lin."), ("self.query.", "q_lin.")
TRAINED = {
    "all": ("",),
    "key": KEY,
    "query": QUERY,
    "kq": KEY + QUERY,
    "value": ("self.value.", "v_lin."),
    "dense": ("output.dense.", "intermediate.dense.", "out_lin.", "ffn.lin"),
    "frozen": (),
}


def config(results, folder, **finetune):
    section = {"model": str(folder), "train_languages": ["en"], "steps": 3, "batch_size": 4, **finetune}
    return {"results": str(results), "treebanks": {"bundled": ["en", "fr"]}, "finetune": section}


def weights(results, run="all"):
    (path,) = results.glob(f"models/*/{run}/weights.safetensors")
    return path


def parser_model(folder, variant="all"):
    checkpoint = locate(str(folder))
    aligner = Aligner(checkpoint)
    data = [Example(each, aligner.align(each.words)) for each in sample()[:9]]
    torch.manual_seed(0)
    network = ParserModel(checkpoint, variant, data, Backend.select("cpu")).eval()
    for tensor in (network.parser.arc, network.parser.label):
        torch.nn.init.normal_(tensor, std=0.1)
    return network, data


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta", "xlm-roberta"])
def test_exactly_the_intended_tensors_change_and_only_they_are_stored(model, family, tmp_path, monkeypatch):
    networks = []
    monkeypatch.setattr(stage, "ParserModel", lambda *given: networks.append(ParserModel(*given)) or networks[-1])
    run_jobs(config(tmp_path, model(family), variants=list(TRAINED), encoder_learning_rate=0.01), UP_TO_TRAINING)
    before = {k: v for k, v in hf.AutoModel.from_pretrained(model(family)).named_parameters() if "pooler" not in k}
    for (variant, marks), network in zip(TRAINED.items(), networks, strict=True):
        after, stored = dict(network.encoder.named_parameters()), load_weights(weights(tmp_path, variant), "parser")
        intended = {name for name in before if any(mark in name for mark in marks)}
        assert {name for name in before if not torch.equal(before[name], after[name])} == intended, variant
        assert {name for name, tensor in after.items() if tensor.requires_grad} == intended
        assert set(stored.part("encoder")) == intended
        assert stored.part("parser")["arc"].any()


@pytest.mark.parametrize("family", ["gpt2", "bart", "xlnet"])
def test_an_architecture_with_unknown_components_is_refused(model, family, tmp_path):
    with pytest.raises(treelens.TreelensError, match="cannot be identified"):
        run_jobs(config(tmp_path, model(family)), UP_TO_TRAINING)


@pytest.mark.parametrize("mixed", [False, True])
def test_an_interrupted_run_ends_with_the_weights_of_an_unbroken_one(model, tmp_path, monkeypatch, mixed):
    def run(name, **more):
        settings = {"steps": 9, "checkpoint_seconds": 0, "mixed_precision": mixed, **more}
        return weights(run_jobs(config(tmp_path / name, model("tiny"), **settings), UP_TO_TRAINING))

    def interrupt(name, after):
        steps, original = iter(range(after)), loop.take_step
        with monkeypatch.context() as patch, pytest.raises(StopIteration):
            patch.setattr(loop, "take_step", lambda *given: (next(steps), original(*given))[1])
            run(name)

    def same(one, other):
        theirs = load_file(other)
        return all(torch.equal(tensor, theirs[name]) for name, tensor in load_file(one).items())

    interrupt("broken", 2)
    interrupt("broken", 5)  # past the end of an epoch
    whole, resumed = run("whole"), run("broken")
    assert record(resumed)["facts"]["resumed_after_step"] == 7
    assert same(whole, resumed)
    assert treelens.load_table(whole.with_name("loss.parquet")).equals(
        treelens.load_table(resumed.with_name("loss.parquet"))
    )
    assert not list(resumed.parent.glob("checkpoint*"))
    interrupt("changed", 2)
    assert "resumed_after_step" not in record(changed := run("changed", batch_size=5))["facts"]
    assert not same(whole, changed)


def test_a_loss_that_is_not_finite_stops_training(model, tmp_path):
    with pytest.raises(treelens.TreelensError, match="training diverged"):
        run_jobs(config(tmp_path, model("tiny"), parser_learning_rate=1e30), UP_TO_TRAINING)
    assert not list(tmp_path.rglob("weights*"))


def test_a_step_equals_plain_dense_adam_even_when_memory_forces_halves(model):
    (ours, data), (theirs, _) = parser_model(model("tiny")), parser_model(model("tiny"))
    theirs.encoder.get_input_embeddings().sparse = False
    (expected := sum(theirs.loss([example]) for example in data) / 50).backward()
    norm = torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
    torch.optim.Adam(theirs.parameters(), 1e-3).step()

    def cramped(batch):
        return ours.loss(batch) if len(batch) < 4 else torch.empty(1 << 50)

    seen = loop.take_step(Optimiser(ours, lambda _: 1e-3, 0.5), cramped, data, 50)
    assert norm > 0.5
    assert seen == pytest.approx({"loss": expected.item(), "gradient_norm": norm.item()}, rel=1e-3)
    for (name, found), wanted in zip(ours.named_parameters(), theirs.parameters(), strict=True):
        # Adam turns a gradient that is only rounding into a whole step.
        clear = torch.ones_like(wanted, dtype=torch.bool) if wanted.grad is None else wanted.grad.abs() > 1e-5
        assert torch.allclose(found[clear], wanted[clear], atol=5e-5), name


@pytest.mark.parametrize("family", ["roberta", "relu-bert"])
def test_batched_parsing_equals_the_training_model_on_single_sentences(model, family):
    network, data = parser_model(model(family))
    with torch.no_grad():
        network.encoder.encoder.layer[0].output.dense.weight.mul_(-1)  # as if fine-tuned
    stored = Weights(dict(network.named_parameters()), {"relations": network.parser.relations})
    parses = StoredParser(locate(str(model(family))), stored, Backend.select("cpu")).parse([e.aligned for e in data])

    for example, (heads, _) in zip(data, parses, strict=True):
        ids, spans = plain.encode(model(family), example.sentence.words)
        states = network.encoder(torch.tensor([ids])).last_hidden_state[:, [0, *(span[0] for span in spans)]]
        scores = np.full((len(spans) + 1,) * 2, np.nan)
        scores[1:] = network.parser.arcs(states, torch.tensor([len(spans)]))[0].detach()
        scores[:, 0] -= 1000
        assert heads == chu_liu_edmonds(np.where(np.isinf(scores), np.nan, scores))[0][1:]


def test_an_epoch_holds_every_sentence_once_in_batches_of_like_length():
    lengths = np.random.default_rng(0).integers(3, 80, 1003)
    batches = list(islice(schedule.batches(lengths.tolist(), 8, 0), 2 * 126))
    epochs = [[batch for epoch, batch in batches if epoch == number] for number in (1, 2)]
    assert all(sorted(sum(epoch, [])) == list(range(1003)) for epoch in epochs)
    assert epochs[0] != epochs[1]
    assert sum(lengths[batch].max() * len(batch) for batch in epochs[0]) < 1.05 * lengths.sum()


@pytest.fixture(scope="module")
def trained(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    long = conllu(["a"] * 600, sent_id="long")
    for name, language in [("train", "en"), ("test", "fr")]:
        (folder / name).write_text((SAMPLE / f"{language}.conllu").read_text("utf-8") + long, "utf-8")
    settings = config(
        folder / "out", model("tiny"), steps=60, encoder_learning_rate=1e-3, data_modes=["held_out", "paper"]
    )
    settings["treebanks"] = {"bundled": ["de"], "files": {"en": str(folder / "train"), "fr": str(folder / "test")}}
    settings["treebanks"]["files"]["copy"] = str(SAMPLE / "en.conllu")
    settings["finetune"] |= {"languages": ["en", "fr", "de"], "test_sets": {"en": "copy", "fr": "fr"}}
    return run_jobs(settings)


def test_the_parser_learns_and_agrees_with_the_official_scorer(trained):
    table = treelens.load_table(trained / "tables/parser.parquet").set_index(["data_mode", "language"])
    assert table.loc[("paper", "en"), "las"] > 0.8
    assert table.loc[("paper", "de"), "note"] == "no test set"
    for language in ("en", "fr"):
        folder, row = trained / "parses/tiny/all" / language, table.loc[("held_out", language)]
        files = [udeval.load_conllu_file(str(folder / f"{name}.conllu")) for name in ("gold", "parsed")]
        official = udeval.evaluate(*files)
        assert (row["uas"], row["las"]) == pytest.approx((official["UAS"].f1, official["LAS"].f1))
    means = treelens.load_table(trained / "tables/parser_means.parquet").set_index("data_mode")
    assert means.loc["paper", "uas"] == pytest.approx(table.loc["paper", "uas"].dropna().mean())


def test_held_out_sentences_are_decoded_and_never_trained_on(trained):
    held_out = choose_positions(31, 0, held_out=True)
    for run, unseen in [("all", held_out), ("all.paper", set())]:
        loss = treelens.load_table(weights(trained, run).with_name("loss.parquet"))
        assert loss.query("epoch == 1")["words"].sum() == sum(
            len(s.words) for s in sample() if s.position not in unseen
        )
    for language in ("en", "fr"):
        decoded = treelens.load_table(trained / "systems/attention/tiny/all" / language / "sentences.parquet")
        assert set(decoded["position"]) == held_out


def test_overlong_sentences_are_listed_for_training_and_parsing(trained):
    skipped = treelens.load_table(trained / "tables/skipped.parquet")
    assert set(skipped["sent_id"]) == {"long"}
    assert set(skipped["method"]) == {"attention", "training", "parser"}


def test_fine_tuned_attention_is_that_of_the_stored_weights(trained, model):
    found = treelens.load_scores(trained / "systems/attention/tiny/all.paper/de")[0]
    changed, words = load_weights(weights(trained, "all.paper"), "parser").part("encoder"), sample("de")[0].words
    np.testing.assert_allclose(found, plain.attention(model("tiny"), words, changed), atol=2e-5)
    assert not np.allclose(found, plain.attention(model("tiny"), words), atol=0.01)


def test_changes_are_measured_against_pretrained_on_the_same_sentences(trained):
    table, layers = (treelens.load_table(trained / f"tables/{name}.parquet") for name in ("finetune", "layers"))
    for (language, subset), rows in table.groupby(["language", "subset"]):
        assert rows["total"].nunique() == 1
        adjacent, before, after = rows.itertuples()
        assert (adjacent.method, before.variant, after.variant) == ("adjacent", "pretrained", "all")
        assert after.data_mode == {"all": "paper", "held_out": "held_out"}[subset]
        assert after.change == pytest.approx(after.uuas - before.uuas)
        own = layers[(layers["language"] == language) & (layers["subset"] == subset)].set_index(["variant", "layer"])
        assert own.loc["all", "best"].max() == after.uuas
        assert np.allclose(own.loc["all", "mean_change"], own.loc["all", "mean"] - own.loc["pretrained", "mean"])
