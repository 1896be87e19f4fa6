plugins: []
treebanks:
  release: '2.4'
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
  - it
  - ja
  - ko
  - pl
  - pt
  - ru
  - sv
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
attention:
- layers: null
  protocols:
  - ravishankar2021
  decoders:
  - mst
  - arborescence
  directions:
  - dependent_to_head
  roots:
  - best
  symmetrisations:
  - product
  models:
  - source: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8
    name: null
    tokenizer: null
    series: null
    step: null
  languages:
  - en
  sample: null
  weights:
  - pretrained
  prefix_alignment: false
  published_fit: false
layer_attention:
- protocols:
  - ravishankar2021
  decoders:
  - mst
  - arborescence
  directions:
  - dependent_to_head
  roots:
  - best
  symmetrisations:
  - product
  models:
  - source: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8
    name: null
    tokenizer: null
    series: null
    step: null
  languages:
  - en
weighted_attention:
- layers: null
  protocols:
  - ravishankar2021
  decoders:
  - mst
  - arborescence
  directions:
  - dependent_to_head
  roots:
  - best
  symmetrisations:
  - product
  models:
  - source: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8
    name: null
    tokenizer: null
    series: null
    step: null
  languages:
  - en
  sample: null
  weights:
  - pretrained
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
  languages:
  - en
  sample: 89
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
  after: 500
  context_words: 0
  precision: null
  shard_sentences: 45
perturbed_masking:
- protocols:
  - ravishankar2021
  decoders:
  - mst
  - arborescence
  directions:
  - dependent_to_head
  roots:
  - best
  models:
  - source: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8
    name: null
    tokenizer: null
    series: null
    step: null
  languages:
  - en
  sample: 89
  after: 500
  precision: null
  shard_sentences: 45
  symmetrisations:
  - sum
ensemble:
  protocols:
  - ravishankar2021
  decoders:
  - projective
  - mst
  directions:
  - dependent_to_head
  roots:
  - predicted
  seed: 0
  models:
  - source: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8
    name: null
    tokenizer: null
    series: null
    step: null
  languages:
  - en
  selection_languages: []
  selection_positions: 500
  gold_trees: null
  curve: []
  unseen_folds: 0
  random_weights: false
  allow_overlap: false
  epochs: 3
  batch_size: 16
  learning_rate: 0.15
structural_probe:
- protocols:
  - ravishankar2021
  decoders:
  - mst
  directions:
  - dependent_to_head
  roots:
  - predicted
  seed: 0
  models:
  - source: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8
    name: null
    tokenizer: null
    series: null
    step: null
  languages: null
  selection_languages:
  - ar
  - cs
  - de
  - en
  - es
  - fi
  - fr
  - hi
  - id
  - it
  - ja
  - ko
  - pl
  - pt
  - ru
  - sv
  - tr
  - zh
  selection_positions: 500
  gold_trees: null
  curve: []
  unseen_folds: 0
  random_weights: false
  allow_overlap: false
  layers:
  - 6
  - 7
  - 8
  rank: 128
  epochs: 20
  batch_size: 32
  learning_rate: 0.0005
  dropout: 0.1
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
