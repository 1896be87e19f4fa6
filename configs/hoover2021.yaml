# Hoover, Du, Sordoni and O'Donnell (2021): Linguistic Dependencies and Statistical Dependence.
# This takes days on a laptop: use a cluster, or add `sample: 50` under treebanks.
results: results/hoover2021

treebanks:
  release: "2.7"
  languages: &pud [ar, cs, de, en, es, fi, fr, hi, id, is, it, ja, ko, pl, pt, ru, sv, th, tr, zh]
  skip_missing: true
  # The English comparison used section 22 of the licensed Wall Street Journal. If you have it as CoNLL-X,
  # uncomment this, and replace [en] by [wsj] below.
  # files: {wsj: data/wsj-22.conllx}

baselines:
  methods: [adjacent, random, length_matched]

cpmi:
  - models: [google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8]
    languages: *pud
    context_words: 30
  - models:
      - distilbert/distilbert-base-cased
      - google-bert/bert-base-cased
      - google-bert/bert-large-cased
      - facebook/bart-large
      - FacebookAI/xlm-mlm-en-2048
      - xlnet/xlnet-base-cased
      - xlnet/xlnet-large-cased
    languages: [en]
