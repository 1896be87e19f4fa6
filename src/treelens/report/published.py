"""The figures that the two studies published."""

MBERT = ("google-bert/bert-base-multilingual-cased", "bert-base-multilingual-cased")

# Ravishankar et al. (2021), Table 1: percent@layer-head. The row `all` is their NONE.
_LANGUAGES = "ar cs de en es fi fr hi id it ja ko pl pt ru sv tr zh".split()
_TABLE_1 = {
    "adjacent": "50 40 36 36 40 42 40 46 47 40 43 55 45 41 42 39 52 41",
    "pretrained": "53@7-6 53@10-8 49@10-8 47@10-8 50@9-5 48@10-8 41@2-3 48@2-3 50@9-5 41@6-4 45@2-3 64@9-2 "
    "52@10-8 50@9-5 51@10-8 51@10-8 55@3-8 42@2-3",
    "all": "76@11-10 78@11-10 76@11-10 71@10-11 77@10-11 66@10-11 45@11-10 72@11-10 75@11-10 58@11-10 "
    "42@11-10 64@11-10 75@11-10 76@11-10 75@10-8 74@10-8 55@3-8 38@2-3",
    "key": "62@10-8 64@10-8 58@11-12 53@10-8 59@11-12 56@10-8 41@7-12 54@10-8 59@10-8 47@9-2 44@2-3 "
    "62@10-8 64@10-8 58@11-12 61@10-8 59@12-10 55@3-12 41@2-3",
    "query": "69@11-4 74@10-8 70@11-4 66@11-4 73@11-4 63@10-8 42@11-4 62@11-4 67@11-4 54@11-4 45@2-3 "
    "65@10-8 72@11-4 70@11-4 70@10-8 68@11-4 56@10-8 42@2-3",
    "kq": "71@11-4 76@11-4 70@11-4 65@11-4 74@11-4 62@11-4 43@10-11 64@11-4 69@11-4 55@11-4 44@2-3 "
    "64@11-4 73@11-4 73@11-4 69@11-4 69@11-4 55@11-4 41@2-3",
    "value": "75@12-5 72@12-5 72@12-5 64@12-5 76@12-5 59@12-5 45@12-5 63@12-5 73@12-5 55@12-5 45@2-3 "
    "66@10-8 73@12-5 74@12-5 69@12-5 65@12-5 57@12-5 42@3-8",
    "dense": "68@11-10 71@11-10 65@11-10 60@10-8 67@12-10 61@11-10 42@10-8 65@11-10 66@11-10 49@9-5 "
    "44@3-12 64@11-10 70@11-10 64@12-5 67@11-10 64@11-10 55@11-10 40@3-12",
}
ATTENTION = {
    (row, language): (int(cell.partition("@")[0]) / 100, cell.partition("@")[2])
    for row, cells in _TABLE_1.items()
    for language, cell in zip(_LANGUAGES, cells.split(), strict=True)
}
"""(UUAS, head) by (variant or `adjacent`, language)."""

# The counts that Hoover et al. (2021) released for mBERT with 30 context words: gold edges, then those found.
_WAYS = ("adjacent", (True, "projective"), (True, "mst"), (False, "projective"), (False, "mst"))
_COUNTS = {
    "ar": (17523, 10177, 8916, 8369, 7939, 7463),
    "cs": (14986, 7193, 7425, 7193, 7237, 7023),
    "de": (17558, 7343, 8418, 8048, 8044, 7725),
    "en": (17725, 7440, 8041, 7683, 7686, 7285),
    "es": (19996, 9078, 9945, 9438, 9584, 9099),
    "fi": (12474, 6462, 5975, 5692, 5845, 5664),
    "fr": (21180, 9583, 10380, 9838, 9886, 9356),
    "hi": (20532, 10562, 8632, 7994, 8441, 7850),
    "id": (16056, 8961, 7851, 7381, 7457, 6994),
    "is": (15880, 7832, 6983, 6559, 6730, 6413),
    "it": (20428, 9221, 9828, 9426, 9618, 9200),
    "ja": (24728, 11837, 10590, 9693, 8344, 7434),
    "ko": (13989, 8112, 6944, 6682, 6823, 6483),
    "pl": (14731, 7974, 7859, 7551, 7607, 7384),
    "pt": (19830, 8921, 9596, 9133, 9266, 8794),
    "ru": (15378, 7794, 7914, 7699, 7770, 7559),
    "sv": (16135, 7148, 7270, 6918, 6923, 6632),
    "th": (21050, 11774, 8865, 7997, 8906, 8109),
    "tr": (13734, 7488, 6860, 6584, 6617, 6352),
    "zh": (17513, 7935, 7365, 6886, 7046, 6586),
}
CPMI = {
    (way, language): correct / total
    for language, (total, *counts) in _COUNTS.items()
    for way, correct in zip(_WAYS, counts, strict=True)
}
"""UUAS by (`adjacent` or (absolute, decoder), language)."""

POSTER = {
    **{"Random": 22, "Adjacent": 49, "Word2Vec": 39, "LSTM": 44, "ON-LSTM": 44, "ON-LSTM-SYD": 45},
    **{"BERT base": 46, "BERT large": 47, "DistilBERT": 48, "BART large": 38, "XLM": 42},
    **{"XLNet base": 45, "XLNet large": 41},
}
"""Percent, from the poster of Hoover et al. (2021), for English on the Wall Street Journal."""
