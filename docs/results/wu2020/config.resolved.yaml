plugins: []
treebanks:
  release: '2.4'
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
allow_unused_weights: false
limits: {}
perturbed_masking:
- spacing: words
  start_token: auto
  chat_template: false
  languages: null
  sample: 400
  models:
  - source: google-bert/bert-base-uncased@86b5e0934494bd15c9632b12f734a8a67f723594
    name: null
    tokenizer: null
    series: null
    step: null
  after: 0
  precision: bfloat16
  shard_sentences: 50
  protocols:
  - ravishankar2021
  decoders:
  - wu2020
  - directed_projective
  directions:
  - dependent_to_head
  roots:
  - gold
  pieces: first
  symmetrisations:
  - sum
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
  seed: 0
