"""Odd folders. Each scores as the model that transformers loads from it, or is refused by scoring and by the check."""

import fnmatch
import io
import json
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import peft
import plain
import pytest
import sentencepiece
import torch
import transformers as hf
from safetensors.torch import load_file, save_file
from small_models import built, edit_json, with_head, with_lora
from support import ROOT, aligner_of, command, sample, sentence

import treelens
from treelens.cli.check import try_model
from treelens.corpus.raw import raw_sentence
from treelens.models.loading import adapters, folders, library
from treelens.models.loading.checkpoint import checksums, from_parts, locate
from treelens.store.files import sha256

WORDS = ["The", "quoks", "hum", "."]
SIZE = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}


@pytest.fixture(scope="session")
def small(once, model):
    """`small(kind)` is a model with a head. BERT runs on our own encoder, and ELECTRA through transformers."""

    def build(kind, folder):
        built(kind, SIZE, model("tiny"), folder, hf.AutoModelForMaskedLM)

    return lambda kind: once(f"small-{kind}", lambda folder: build(kind, folder))


@pytest.fixture
def bert(small, tmp_path):
    return shutil.copytree(small("bert"), tmp_path / "model")


@pytest.fixture(params=["bert", "electra"])
def folder(request, small, tmp_path):
    return shutil.copytree(small(request.param), tmp_path / "model")


def matrix(method, folder, **options):
    return treelens.score([sentence(WORDS)], method, folder, **options).matrices[0]


def assert_scores_as_transformers(folder):
    np.testing.assert_allclose(matrix("attention", folder), plain.attention(folder, WORDS), atol=2e-5)
    np.testing.assert_allclose(matrix("cpmi", folder)[0], plain.cpmi(folder, WORDS)[0], atol=2e-4)


def assert_refused(folder, message):
    for attempt in (
        lambda: matrix("attention", folder),
        lambda: matrix("cpmi", folder),
        lambda: try_model(locate(str(folder))),
    ):
        with pytest.raises(treelens.TreelensError, match=message) as raised:
            attempt()
        assert "\n" not in str(raised.value)


def edit_weights(file, edit):
    tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}
    edit(tensors)
    save_file(tensors, file, {"format": "pt"})


def shard(folder):
    network = with_head("bert", folder)
    network.save_pretrained(folder, max_shard_size="1MB")
    (folder / "model.safetensors").unlink(missing_ok=True)


def add_strays(folder):
    zeros = {name: torch.zeros_like(t) for name, t in with_head("bert", folder).state_dict().items()}
    for name in ("model_old.safetensors", "model.fp16.safetensors", "model-00009-of-00009.safetensors"):
        save_file(zeros, folder / name)
    torch.save(zeros, folder / "pytorch_model_old.bin")


def as_bin(folder):
    torch.save(with_head("bert", folder).state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


def named_in_config(folder):
    shutil.copy(folder / "model.safetensors", folder / "best.safetensors")
    edit_weights(folder / "model.safetensors", lambda tensors: [tensor.zero_() for tensor in tensors.values()])
    edit_json(folder / "config.json", transformers_weights="best.safetensors")


@pytest.mark.parametrize("layout", [lambda _: None, shard, as_bin, named_in_config])
def test_only_the_weights_that_transformers_reads_count(bert, layout):
    expected = matrix("attention", bert)
    layout(bert)
    identity = checksums(bert), locate(str(bert)).weights_sha256(), locate(str(bert)).parts()
    add_strays(bert)
    assert_scores_as_transformers(bert)
    np.testing.assert_allclose(matrix("attention", bert), expected, atol=2e-5)
    assert (checksums(bert), locate(str(bert)).weights_sha256(), locate(str(bert)).parts()) == identity


def test_a_single_file_wins_over_a_stale_index(bert):
    shutil.copy(bert / "model.safetensors", bert / "kept")
    shard(bert)
    (bert / "kept").rename(bert / "model.safetensors")
    edit_weights(bert / "model.safetensors", lambda tensors: [tensor.mul_(0.5) for tensor in tensors.values()])
    assert_scores_as_transformers(bert)


@pytest.mark.parametrize("name", ["cls.predictions.decoder.weight", "cls.predictions.decoder.bias"])
@pytest.mark.parametrize("tied", [True, False])
def test_a_head_that_differs_from_what_it_is_tied_to(bert, name, tied):
    def add_head(tensors):
        tensors["cls.predictions.decoder.weight"] = tensors["bert.embeddings.word_embeddings.weight"].clone()
        tensors["cls.predictions.decoder.bias"] = tensors["cls.predictions.bias"].clone()
        tensors[name] += torch.randn_like(tensors[name])

    edit_weights(bert / "model.safetensors", add_head)
    edit_json(bert / "config.json", tie_word_embeddings=tied)
    assert_scores_as_transformers(bert)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"num_hidden_layers": 3}, r"lacks some weights \(.*layer\.2\."),
        ({"hidden_size": 32}, "do not fit its config.json"),
        ({"intermediate_size": 48}, "do not fit its config.json"),
        ({"vocab_size": 30600}, "do not fit its config.json"),
        ({"max_position_embeddings": 1024}, "do not fit its config.json"),
        ({"type_vocab_size": 1}, "do not fit its config.json"),
        ({"num_attention_heads": 3}, "does not load|do not fit its config.json"),
    ],
)
def test_weights_that_contradict_the_config_are_refused(folder, change, message):
    edit_json(folder / "config.json", **change)
    assert_refused(folder, message)


def test_layers_that_the_config_leaves_out_are_refused_unless_that_is_meant(folder):
    edit_json(folder / "config.json", num_hidden_layers=1)
    assert_refused(
        folder, r"weights that its config.json leaves out, such as .*layer\.1\..*`allow_unused_weights: true`"
    )
    np.testing.assert_allclose(
        matrix("attention", folder, allow_unused_weights=True), plain.attention(folder, WORDS), atol=2e-5
    )


def test_missing_and_damaged_files_are_named(bert):
    shard(bert)
    first = sorted(bert.glob("model-*.safetensors"))[0]
    first.write_bytes(first.read_bytes()[:500])
    assert_refused(bert, "is damaged")
    first.unlink()
    assert_refused(bert, f"{first.name}, which is missing")
    (bert / "model.safetensors.index.json").unlink()
    assert_refused(bert, "lacks config.json or the weights")
    (bert / "config.json").write_text("[]")
    assert_refused(bert, "not a JSON object")


def test_the_check_tells_which_kind_of_scoring_would_fail(bert):
    edit_weights(bert / "model.safetensors", lambda tensors: tensors.pop("cls.predictions.bias"))
    _, problems = try_model(locate(str(bert)))
    with pytest.raises(treelens.TreelensError, match="lacks its language-model head") as raised:
        matrix("cpmi", bert)
    assert problems == {"CPMI": str(raised.value)}


# Adapters


@pytest.mark.parametrize("beside_weights", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"target_modules": ["query", "value"]},
        {"target_modules": ["key", "dense"], "use_dora": True, "bias": "all"},
        {"target_modules": ["query"], "modules_to_save": ["transform"]},
    ],
)
def test_an_adapter_is_applied(bert, tmp_path, settings, beside_weights):
    wrapped = with_lora(with_head("bert", bert), **settings)
    without_adapter = matrix("attention", bert)
    adapter = bert if beside_weights else tmp_path / "adapter"
    wrapped.save_pretrained(adapter)
    merged = tmp_path / "merged"
    wrapped.merge_and_unload().save_pretrained(merged)
    plain.tokenizer_of(bert).save_pretrained(merged)
    np.testing.assert_allclose(matrix("attention", adapter), plain.attention(merged, WORDS), atol=2e-5)
    np.testing.assert_allclose(matrix("cpmi", adapter)[0], plain.cpmi(merged, WORDS)[0], atol=2e-4)
    assert np.abs(matrix("attention", adapter) - without_adapter).max() > 0.01


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("loader", "settings"),
    [
        (hf.AutoModel, {"target_modules": ["query", "dense"]}),
        (hf.AutoModelForSequenceClassification, {"target_modules": ["query", "dense"], "task_type": "SEQ_CLS"}),
        (hf.AutoModelForMaskedLM, {"target_modules": ["query", "word_embeddings"]}),
    ],
)
@torch.no_grad()
def test_an_adapter_changes_the_body_under_any_head_and_nothing_else(bert, tmp_path, loader, settings):
    wrapped = with_lora(loader.from_pretrained(bert), **settings).eval()
    wrapped.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    ids = torch.tensor([[5, 6, 7]])
    states = wrapped.get_base_model().base_model(ids).last_hidden_state
    checkpoint = locate(str(tmp_path / "adapter"))
    body, whole = (library.load_model(checkpoint, name) for name in ("AutoModel", "AutoModelForMaskedLM"))
    torch.testing.assert_close(body(ids).last_hidden_state, states, atol=1e-4, rtol=0)
    torch.testing.assert_close(whole(ids).logits, with_head("bert", bert).cls(states), atol=1e-3, rtol=0)
    assert body.state_dict().keys() == hf.AutoModel.from_pretrained(bert).state_dict().keys()
    assert all(parameter.requires_grad for parameter in body.parameters())  # so that it can be fine-tuned


def test_an_adapter_that_cannot_be_applied_is_refused(bert, model, tmp_path, monkeypatch):
    adapter = tmp_path / "adapter"
    with_lora(with_head("bert", bert), target_modules=["query"]).save_pretrained(adapter)
    original = (adapter / "adapter_config.json").read_text()
    for change, message in [
        ({"r": 3}, "has another shape"),
        ({"target_modules": ["query", "key"]}, "is missing"),
        ({"layers_to_transform": [0]}, "has no place in it"),
        ({"base_model_name_or_path": "./gone"}, "is an adapter, and its base model './gone' is neither"),
        ({"base_model_name_or_path": None}, "names no base"),
    ]:
        edit_json(adapter / "adapter_config.json", **change)
        assert_refused(adapter, message)
        (adapter / "adapter_config.json").write_text(original)
    with monkeypatch.context() as patch:
        patch.setattr(adapters, "find_spec", lambda _: None)
        assert_refused(adapter, r"treelens\[peft\]")
    shutil.copytree(adapter, bert, dirs_exist_ok=True)
    edit_json(bert / "config.json", num_hidden_layers=3)
    assert_refused(bert, "lacks some weights")
    (adapter / "adapter_model.safetensors").unlink()
    assert_refused(adapter, "no adapter's weights")
    prompts = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    peft.get_peft_model(with_head("gpt2", model("gpt2")), prompts).save_pretrained(adapter)
    assert_refused(adapter, "of type PROMPT_TUNING")


# Tokenizers


def aligned_ids(folder, words, **options):
    return aligner_of(folder, **options).align(sentence(words)).ids


def edit_tokenizer_file(folder, edit):
    content = json.loads((folder / "tokenizer.json").read_text("utf-8"))
    edit(content)
    (folder / "tokenizer.json").write_text(json.dumps(content))


@pytest.mark.parametrize(
    ("family", "edit", "settings"),
    [
        ("tiny", lambda file: file.update(post_processor=None), {}),
        ("tiny", lambda file: file.update(pre_tokenizer={"type": "WhitespaceSplit"}), {}),
        ("tiny", lambda file: file["normalizer"].update(handle_chinese_chars=False), {}),
        ("tiny", lambda file: file["model"].update(max_input_chars_per_word=3), {}),
        ("tiny", lambda file: None, {"do_lower_case": False}),
        ("tiny", lambda file: None, {"mask_token": "[unused1]", "cls_token": "[unused2]"}),
        ("roberta", lambda file: file.update(normalizer={"type": "Lowercase"}), {}),
        ("roberta", lambda file: file.update(post_processor=None), {}),
    ],
)
def test_where_the_tokenizers_files_disagree_transformers_decides(model, family, edit, settings, tmp_path):
    folder = shutil.copytree(model(family), tmp_path / "model")
    edit_tokenizer_file(folder, edit)
    edit_json(folder / "tokenizer_config.json", **settings)
    words = ["The", "well-known", "中文", "café"]
    assert aligned_ids(folder, words) == plain.encode(folder, words)[0]
    assert aligner_of(folder).mask == plain.tokenizer_of(folder).mask_token_id


@pytest.mark.parametrize(("family", "settings"), [("roberta", {}), ("llama", {"tokenizer_class": "TokenizersBackend"})])
def test_dropout_truncation_and_padding_are_switched_off(model, family, settings, tmp_path):
    def as_in_training(file):
        file["model"]["dropout"] = 0.5
        file["truncation"] = {"max_length": 3, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
        file["padding"] = {
            "strategy": {"Fixed": 9},
            "direction": "Right",
            "pad_id": 1,
            "pad_type_id": 0,
            "pad_token": "a",
        }

    folder = shutil.copytree(model(family), tmp_path / "model")
    edit_json(folder / "tokenizer_config.json", **settings)
    words = [word for each in sample()[:5] for word in each.words]
    expected, names = aligned_ids(folder, words), set(checksums(folder))
    edit_tokenizer_file(folder, as_in_training)
    assert aligned_ids(folder, words) == expected
    assert set(checksums(folder)) > names


@pytest.mark.parametrize(
    ("tokenizer_class", "file"),
    [
        ("AlbertTokenizer", "spiece.model"),
        ("LlamaTokenizer", "tokenizer.model"),
        ("BertGenerationTokenizer", "spiece.model"),
    ],
)
def test_a_sentencepiece_file_is_enough_and_is_never_sampled(tokenizer_class, file, tmp_path):
    folder = tmp_path / "model"
    hf.ElectraModel(hf.ElectraConfig(vocab_size=128, **SIZE)).save_pretrained(folder)
    texts, trained = [" ".join(each.words).lower() for each in sample()], io.BytesIO()
    algorithm = "bpe" if tokenizer_class == "LlamaTokenizer" else "unigram"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=trained,
        vocab_size=120,
        model_type=algorithm,
        control_symbols=["[CLS]", "[SEP]"],
        minloglevel=2,
    )
    (folder / file).write_bytes(trained.getvalue())
    sampling = {"enable_sampling": True, "nbest_size": -1, "alpha": 0.1}
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"tokenizer_class": tokenizer_class, "sp_model_kwargs": sampling})
    )
    aligner, words = aligner_of(folder), " ".join(texts[:3]).split()
    reference = sentencepiece.SentencePieceProcessor(model_proto=trained.getvalue())
    assert [aligner.pieces(word) for word in words] == reference.encode(words)
    text = "the ferry, then a boat."
    for hides_words in (False, True):
        aligned = aligner_of(folder, hides_words=hides_words).align(raw_sentence(1, text, tokenised=False))
        ids = aligned.ids[aligned.spans[0].start : aligned.spans[-1].stop]
        assert ids == reference.encode(text)
    assert matrix("attention", folder).shape == (4, 4, 4)
    (folder / file).write_bytes(b"damaged")
    with pytest.raises(treelens.TreelensError, match="not SentencePiece's|does not load"):
        aligner_of(folder)


def test_unigram_sampling_is_switched_off(model):
    tokenizer = hf.AutoTokenizer.from_pretrained(model("xlnet"))
    network, corpus = with_head("xlnet", model("xlnet")), sample()[:3]
    expected = treelens.score(corpus, "attention", network, tokenizer=tokenizer).matrices
    tokenizer.backend_tokenizer.model.alpha = 0.01
    assert all(
        map(np.array_equal, treelens.score(corpus, "attention", network, tokenizer=tokenizer).matrices, expected)
    )


def test_a_tokenizer_must_fit_the_embeddings(folder):
    expected, tokenizer = matrix("attention", folder), hf.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_special_tokens({"pad_token": "<pad>"})  # never used, so it needs no embedding
    tokenizer.save_pretrained(folder)
    assert np.array_equal(matrix("attention", folder), expected)
    tokenizer.add_tokens(["zebroid"])
    tokenizer.save_pretrained(folder)
    assert_refused(folder, "does not fit its tokenizer: it has 30522 embeddings, and the tokenizer has 30524 pieces")


def test_a_cased_vocabulary_keeps_its_case_unless_its_settings_say_otherwise(model, tmp_path):
    folder = shutil.copytree(model("relu-bert"), tmp_path / "model", ignore=shutil.ignore_patterns("tokenizer*"))
    assert_refused(folder, "lacks its tokenizer's files")
    vocabulary = plain.tokenizer_of(model("relu-bert")).get_vocab()
    (folder / "vocab.txt").write_text("\n".join(sorted(vocabulary, key=vocabulary.get)), "utf-8")
    assert aligned_ids(folder, ["The", "é"])[1:3] == [vocabulary["The"], vocabulary["é"]]
    with pytest.raises(treelens.TreelensError, match="has a cased vocabulary.*do_lower_case=False"):
        matrix("attention", with_head("bert", folder), tokenizer=hf.AutoTokenizer.from_pretrained(folder))
    shutil.copy(model("relu-bert") / "tokenizer.json", folder)
    assert aligned_ids(folder, ["The"])[1] == vocabulary["The"]
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    assert aligned_ids(folder, ["The"])[1] == vocabulary["the"]


def test_another_model_s_smaller_tokenizer_is_refused_unless_that_is_meant(bert, model):
    with pytest.raises(treelens.TreelensError, match="has only 28996 pieces.*`allow_unused_weights: true`"):
        matrix("attention", bert, tokenizer=model("relu-bert"))
    assert matrix("attention", bert, tokenizer=model("relu-bert"), allow_unused_weights=True).shape == (4, 4, 4)


def test_a_separate_tokenizer_and_the_home_folder(bert, model, tmp_path, monkeypatch):
    expected = matrix("cpmi", bert)
    (tmp_path / "pieces").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(treelens.TreelensError, match="has no tokenizer's files"):
        locate("~/model", tokenizer="~/pieces")
    for file in bert.glob("tokenizer*"):
        file.rename(tmp_path / "pieces" / file.name)
    shutil.copy(model("gpt2") / "tokenizer.json", bert)
    assert np.array_equal(matrix("cpmi", "~/model", tokenizer="~/pieces"), expected)


def test_every_vocabulary_file_of_transformers_is_fetched_and_pinned():
    names = set()
    for source in Path(hf.__file__).parent.glob("models/*/tokenization_*.py"):
        for declaration in re.findall(r"^VOCAB_FILES_NAMES = {(.*?)}", source.read_text("utf-8"), re.S | re.M):
            names.update(re.findall(r': "(.*?)"', declaration))
    covered = {name for pattern in folders.TOKENIZER_PATTERNS for name in fnmatch.filter(names, pattern)}
    assert "bpe.codes" in names and names == covered


@pytest.mark.slow
def test_once_tried_the_common_families_run_without_importing_transformers(model):
    script = (
        "import sys, treelens, support\n"
        "for folder in sys.argv[1:]:\n"
        "    for method in ('attention', 'cpmi'):\n"
        "        treelens.score([support.sentence(['a', 'b'])], method, folder)\n"
        "print('transformers' in sys.modules)"
    )
    families = list(map(model, ["tiny", "distilbert", "roberta", "xlm-roberta"]))
    for folder in families:
        try_model(locate(str(folder)))
    assert command(sys.executable, "-c", script, *families, cwd=ROOT / "tests").stdout == "False\n"


# Provenance


def test_an_ordinary_folder_is_known_by_its_small_files_and_weights_and_pinned_by_those_that_matter(bert):
    for name in ("trainer_state.json", "optimizer.pt", "README.md"):
        (bert / name).write_text("{}")
    needed = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    assert checksums(bert) == {name: sha256(bert / name) for name in [*needed, "trainer_state.json"]}
    checkpoint = locate(str(bert))
    assert checkpoint.weights_sha256() == [sha256(bert / "model.safetensors")]
    (part,) = checkpoint.parts()
    assert part.files == {name: sha256(bert / name) for name in needed}
    assert from_parts([part]) == from_parts([replace(part, files=checksums(bert))]) == checkpoint


@pytest.mark.parametrize("beside_weights", [False, True])
@pytest.mark.parametrize("separate_tokenizer", [False, True])
def test_a_pin_rebuilds_the_checkpoint_and_notices_any_change(bert, tmp_path, beside_weights, separate_tokenizer):
    adapter = bert if beside_weights else tmp_path / "adapter"
    plain_pin, plain_identity = locate(str(bert)).parts(), locate(str(bert)).weights_sha256()
    with_lora(with_head("bert", bert), target_modules=["query"]).save_pretrained(adapter)
    tokenizer = None
    if separate_tokenizer:
        tokenizer = str(tmp_path / "pieces")
        plain.tokenizer_of(bert).save_pretrained(tokenizer)
    checkpoint = locate(str(adapter), tokenizer=tokenizer)
    parts = checkpoint.parts()
    assert [(part.kind, part.folder) for part in parts[:2]] == [("model", bert), ("adapter", adapter)]
    holders = [part.kind for part in parts if "tokenizer.json" in part.files]
    assert holders == (["tokenizer"] if separate_tokenizer else ["model"])
    assert from_parts(parts) == checkpoint and checkpoint.weights_sha256() != plain_identity
    planned = checksums(adapter)
    for part in parts:
        for name in part.files:
            content = (part.folder / name).read_bytes()
            (part.folder / name).write_bytes(content + b" ")
            with pytest.raises(treelens.TreelensError, match=f"differ from those pinned .{name}"):
                from_parts(parts)
            assert part.kind == "tokenizer" or checksums(adapter) != planned
            (part.folder / name).write_bytes(content)
    if beside_weights:
        with pytest.raises(treelens.TreelensError, match="differ from those pinned .adapter"):
            from_parts(plain_pin)
    shutil.rmtree(bert)
    with pytest.raises(treelens.TreelensError, match="no longer exists"):
        from_parts(parts)
