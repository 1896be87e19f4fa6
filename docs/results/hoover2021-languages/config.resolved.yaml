plugins: []
treebanks:
  release: '2.7'
  languages:
  - ar
  - cs
  - de
  - en
  - es
  - fi
  - fr
  - hi
  - id
  - is
  - it
  - ko
  - pl
  - pt
  - ru
  - sv
  - th
  - tr
  - zh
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
  sample: 12
  symmetrisations:
  - sum
  values:
  - absolute
  - signed
  models:
  - source: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8
    name: null
    tokenizer: null
    series: null
    step: null
  after: 0
  context_words: 0
  precision: null
  shard_sentences: 6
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
