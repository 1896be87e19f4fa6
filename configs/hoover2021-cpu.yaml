# A sample of Hoover et al. (2021) that two cores finish in under two hours. See docs/replication.md.
results: results/hoover2021-cpu
threads: 1
precision: bfloat16

treebanks:
  release: "2.7"
  languages: [en, de, es, id]

baselines:
  methods: [adjacent, random, length_matched]

cpmi:
  - models: [&mbert google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8]
    languages: [en]
    sample: 100
    context_words: 30
    shard_sentences: 25
  - models: [*mbert]
    languages: [de, es, id]
    sample: 30
    context_words: 30
    shard_sentences: 15
  - models:
      - distilbert/distilbert-base-cased
      - google-bert/bert-base-cased
      - google-bert/bert-large-cased
      - facebook/bart-base
    languages: [en]
    sample: 50
    shard_sentences: 13
  # The same sentences in float32 show how far bfloat16 moves the result.
  - models: [distilbert/distilbert-base-cased]
    languages: [en]
    sample: 50
    precision: float32
    shard_sentences: 25
