plugins: []
treebanks:
  release: '2.7'
  languages:
  - en
  files: {}
  bundled: []
  sample: null
  seed: 0
  skip_missing: false
  skip_invalid: false
  annotations: {}
  keep_subtypes: false
report:
  sentences: 3
  max_words: 25
precision: float32
trust_remote_code: false
limits: {}
attention:
- layers: null
  protocols:
  - hoover2021
  decoders:
  - mst
  directions:
  - dependent_to_head
  roots:
  - best
  symmetrisations:
  - product
  models:
  - source: distilbert/distilbert-base-cased@6ea81172465e8b0ad3fddeed32b986cdcdcffcf0
    name: null
    tokenizer: null
    series: null
    step: null
  languages: null
  sample: null
  weights:
  - pretrained
  prefix_alignment: false
  published_fit: false
  spacing: words
cpmi:
- protocols:
  - hoover2021
  decoders:
  - projective
  - mst
  directions:
  - dependent_to_head
  roots:
  - best
  languages: null
  sample: 30
  symmetrisations:
  - sum
  values:
  - absolute
  - signed
  models:
  - source: distilbert/distilbert-base-cased@6ea81172465e8b0ad3fddeed32b986cdcdcffcf0
    name: null
    tokenizer: null
    series: null
    step: null
  - source: google-bert/bert-base-cased@cd5ef92a9fb2f889e972770a36d4ed042daf221e
    name: null
    tokenizer: null
    series: null
    step: null
  - source: google-bert/bert-large-cased@06fa25dc1b6e034e91607fd67c247051ccaeff65
    name: null
    tokenizer: null
    series: null
    step: null
  - source: facebook/bart-base@aadd2ab0ae0c8268c7c9693540e9904811f36177
    name: null
    tokenizer: null
    series: null
    step: null
  - source: openai-community/gpt2@607a30d783dfa663caf39e06633721c8d4cfcd7e
    name: null
    tokenizer: null
    series: null
    step: null
  after: 0
  context_words: 0
  precision: null
  shard_sentences: 8
  spacing: words
pos_cpmi:
- seed: 0
  train:
  - English-GUM:train@2.4
  - English-LinES:train@2.4
  - English-ParTUT:train@2.4
  validation:
  - English-EWT:dev@2.4
  patience: 3
  batch_size: 32
  protocols:
  - hoover2021
  decoders:
  - projective
  - mst
  directions:
  - dependent_to_head
  roots:
  - best
  languages: null
  sample: 30
  symmetrisations:
  - sum
  values:
  - absolute
  - signed
  models:
  - source: distilbert/distilbert-base-cased@6ea81172465e8b0ad3fddeed32b986cdcdcffcf0
    name: null
    tokenizer: null
    series: null
    step: null
  after: 0
  context_words: 0
  precision: null
  shard_sentences: 15
  probes:
  - linear
  - bottleneck
  tags:
  - upos
  epochs: 10
  learning_rate: 0.003
  beta: 1.0e-05
  spacing: words
training_curves:
  relations:
  - nsubj
  - obj
  - amod
  - case
all_methods:
  protocol: ravishankar2021
baselines:
  methods:
  - adjacent
  - random
  - length_matched
  seed: 0
