"""The definitions, written the slow and obvious way on transformers, as references for the optimised code."""

from functools import cache

import numpy as np
import torch
import transformers as hf

from treelens.corpus.sentence import spaces_after


@cache
def tokenizer_of(folder):
    return hf.AutoTokenizer.from_pretrained(folder)


@cache
def _model(folder, loader):
    return getattr(hf, loader).from_pretrained(folder, attn_implementation="eager").eval()


def encode(folder, given, spacing="text"):
    """(ids, each word's places), from the running text and its offsets. `given` is a sentence, or spaced words."""
    tokenizer, kind = tokenizer_of(folder), hf.AutoConfig.from_pretrained(folder).model_type
    words = getattr(given, "words", given)
    if kind == "xlm":  # it has no offsets, and Moses would split running text anew
        sizes = [len(tokenizer.tokenize(word)) for word in words]
        spans = [list(range(end - size, end)) for size, end in zip(sizes, 1 + np.cumsum(sizes), strict=True)]
        return tokenizer(words, is_split_into_words=True)["input_ids"], spans
    is_wordpiece = type(tokenizer.backend_tokenizer.model).__name__ == "WordPiece"
    has_own_spaces = spacing == "text" and not is_wordpiece and words is not given
    text = " " if spacing == "words" and kind in ("roberta", "bart", "gpt2", "llama") else ""
    word_at = {}
    for index, (word, space) in enumerate(
        zip(words, spaces_after(given) if has_own_spaces else [1] * len(words), strict=True)
    ):
        word_at |= dict.fromkeys(range(len(text), len(text) + len(word)), index)
        text += word + " " * space
    encoded = tokenizer(text.rstrip(), return_offsets_mapping=True, return_special_tokens_mask=True)
    start = [tokenizer.convert_tokens_to_ids("<|endoftext|>")] if kind in ("gpt2", "llama") else []
    spans = [[] for _ in words]
    for place, (first, end) in enumerate(encoded["offset_mapping"]):
        if not encoded["special_tokens_mask"][place]:
            for word in {word_at[at] for at in range(first, end) if at in word_at} or {word_at[end]}:
                spans[word].append(place + len(start))
    return start + encoded["input_ids"], spans


@torch.no_grad()
def attention(folder, words, changed=None):
    ids, spans = encode(folder, words)
    model = _model.__wrapped__(folder, "AutoModel") if changed else _model(folder, "AutoModel")
    model.load_state_dict(changed or {}, strict=False)
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    maps = torch.cat(model(torch.tensor([ids]), output_attentions=True).attentions, 1)[0].numpy()
    maps = maps / [max(1, sum(place in span for span in spans)) for place in range(len(ids))]  # a shared piece's column
    return np.array([[maps[:, i][:, :, j].sum(2).mean(1) for j in spans] for i in spans]).transpose(2, 0, 1)


@torch.no_grad()
def _log_probability(folder, kind, ids, hidden, place):
    given = torch.tensor([ids])
    if kind == "xlnet":
        unseen, target = torch.zeros(1, len(ids), len(ids)), torch.zeros(1, 1, len(ids))
        unseen[:, :, hidden], target[0, 0, place] = 1, 1
        logits = _model(folder, "AutoModelForCausalLM")(given, perm_mask=unseen, target_mapping=target).logits[0, 0]
    elif kind in ("gpt2", "llama"):
        model, hidden = _model(folder, "AutoModelForCausalLM"), [each for each in hidden if each < place]
        table = model.get_input_embeddings().weight
        embedded, visible = table[given[:, :place]], torch.ones(1, place, dtype=torch.long)
        embedded[0, hidden], visible[0, hidden] = table.mean(0), 0
        positions = torch.arange(place)[None]
        logits = model(inputs_embeds=embedded, attention_mask=visible, position_ids=positions).logits[0, -1]
    else:
        given[0, hidden] = tokenizer_of(folder).mask_token_id
        # Given no decoder input, BART shifts the encoder's to the right.
        model = _model(folder, "AutoModelForSeq2SeqLM" if kind == "bart" else "AutoModelForMaskedLM")
        logits = model(given).logits[0, place]
    return logits.log_softmax(0)[ids[place]].item()


def cpmi(folder, words):
    """(matrix, pseudo-log-likelihood), with one pass for each target piece and hidden word."""
    (ids, spans), kind = encode(folder, words), hf.AutoConfig.from_pretrained(folder).model_type

    def word(i, also):
        return sum(_log_probability(folder, kind, ids, spans[i][k:] + also, at) for k, at in enumerate(spans[i]))

    alone = [word(i, []) for i in range(len(spans))]
    matrix = np.zeros((len(spans),) * 2)
    for i, j in np.ndindex(matrix.shape):
        if j < i or j > i and kind not in ("gpt2", "llama"):
            matrix[i, j] = alone[i] - word(i, spans[j])
    return matrix, sum(alone)


@torch.no_grad()
def last_state(folder, ids, hidden, place):
    """The last layer's state at one place, with some pieces hidden."""
    model, given = _model(folder, "AutoModel"), torch.tensor([ids])
    if model.config.model_type == "xlnet":
        unseen, target = torch.zeros(1, len(ids), len(ids)), torch.zeros(1, 1, len(ids))
        unseen[:, :, hidden], target[0, 0, place] = 1, 1
        return model(given, perm_mask=unseen, target_mapping=target).last_hidden_state[0, 0]
    given[0, hidden] = tokenizer_of(folder).mask_token_id
    return model(given).last_hidden_state[0, place]


@torch.no_grad()
def _layers(folder, ids):
    """(layers, pieces, width)"""
    model = _model(folder, "AutoModel")
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    return torch.cat(model(torch.tensor([ids]), output_hidden_states=True).hidden_states[1:]).numpy()


def word_states(folder, words):
    ids, spans = encode(folder, words)
    return np.stack([_layers(folder, ids)[:, span].mean(1) for span in spans], 1)


def impacts(folder, words):
    (ids, spans), mask = encode(folder, words), tokenizer_of(folder).mask_token_id

    def states(i, j):
        return _layers(folder, [mask if at in spans[i] + spans[j] else id for at, id in enumerate(ids)])[:, spans[i]]

    places = range(len(spans))
    by_pair = [[np.linalg.norm(states(i, i) - states(i, j), axis=2).mean(1) for j in places] for i in places]
    return np.array(by_pair).transpose(2, 0, 1)


def impacts_of_first_pieces(folder, words):
    """With the start token as word 0, which is never hidden."""
    (ids, spans), mask = encode(folder, words), tokenizer_of(folder).mask_token_id
    hidden, first = [[], *spans], [0, *(span[0] for span in spans)]

    def states(i, j):
        return _layers(folder, [mask if at in hidden[i] + hidden[j] else id for at, id in enumerate(ids)])[:, first[i]]

    places = range(len(first))
    return np.array([[np.linalg.norm(states(i, i) - states(i, j), axis=1) for j in places] for i in places]).transpose(
        2, 0, 1
    )
