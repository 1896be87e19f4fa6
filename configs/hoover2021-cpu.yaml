# A sample of Hoover et al. (2021) that two cores finish in under two hours. See docs/replication.md.
results: results/hoover2021-cpu
threads: 1

treebanks:
  release: "2.7"
  languages: [en, de, es, id]
  # Of seeds 0 to 19, this one's sentences cost the least. It was chosen by cost alone.
  seed: 2

baselines:
  methods: [adjacent, random, length_matched]

cpmi:
  - models: [&mbert google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8]
    languages: [en]
    sample: 100
    context_words: 30
    shard_sentences: 10
  - models: [*mbert]
    languages: [de, es, id]
    sample: 30
    shard_sentences: 10
  - models:
      - distilbert/distilbert-base-cased@6ea81172465e8b0ad3fddeed32b986cdcdcffcf0
      - google-bert/bert-base-cased@cd5ef92a9fb2f889e972770a36d4ed042daf221e
      - google-bert/bert-large-cased@06fa25dc1b6e034e91607fd67c247051ccaeff65
      - facebook/bart-base@aadd2ab0ae0c8268c7c9693540e9904811f36177
    languages: [en]
    sample: 50
    shard_sentences: 13
