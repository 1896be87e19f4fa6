# A small English sample of Hoover et al. (2021), with five models and POS-CPMI. See docs/results.md.
results: results/hoover2021-cpu
threads: 1

treebanks:
  release: "2.7"
  languages: [en]

baselines:
  methods: [adjacent, random, length_matched]

cpmi:
  models:
    - &distilbert distilbert/distilbert-base-cased@6ea81172465e8b0ad3fddeed32b986cdcdcffcf0
    - google-bert/bert-base-cased@cd5ef92a9fb2f889e972770a36d4ed042daf221e
    - google-bert/bert-large-cased@06fa25dc1b6e034e91607fd67c247051ccaeff65
    - facebook/bart-base@aadd2ab0ae0c8268c7c9693540e9904811f36177
    - openai-community/gpt2@607a30d783dfa663caf39e06633721c8d4cfcd7e
  sample: 30
  shard_sentences: 8
  spacing: words                    # the study tokenised each word alone

pos_cpmi:
  models: [*distilbert]
  probes: [linear, bottleneck]
  train: [English-GUM:train@2.4, English-LinES:train@2.4, English-ParTUT:train@2.4]
  validation: English-EWT:dev@2.4
  sample: 30
  shard_sentences: 15
  spacing: words

# The same model's attention, to compare with.
attention:
  models: [*distilbert]
  protocols: [hoover2021]
  spacing: words
