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
limits: {}
perturbed_masking:
- protocols:
  - ravishankar2021
  decoders:
  - mst
  - directed_projective
  directions:
  - dependent_to_head
  roots:
  - gold
  models:
  - source: google-bert/bert-base-uncased@86b5e0934494bd15c9632b12f734a8a67f723594
    name: null
    tokenizer: null
    series: null
    step: null
  languages: null
  sample: 100
  after: 0
  precision: null
  shard_sentences: 25
  symmetrisations:
  - sum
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
  seed: 0
