plugins: []
treebanks:
  release: '2.4'
  languages:
  - en_ewt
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
precision: bfloat16
trust_remote_code: false
allow_unused_weights: false
limits: {}
structural_probe:
- spacing: text
  start_token: auto
  chat_template: false
  protocols:
  - hoover2021
  decoders:
  - mst
  directions:
  - dependent_to_head
  roots:
  - predicted
  train:
  - en_ewt:train
  validation:
  - en_ewt:dev
  seed: 0
  selection_positions: 500
  gold_trees: null
  models:
  - source: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8
    name: null
    tokenizer: null
    series: null
    step: null
  languages:
  - en_ewt
  selection_languages: []
  curve: []
  unseen_folds: 0
  random_weights: false
  allow_overlap: false
  rank: 128
  epochs: 5
  batch_size: 32
  learning_rate: 0.0005
  dropout: 0.0
  weight_decay: 6.0
  punctuation: false
  distance_weighting: 0.0
  layers:
  - 7
  seeds:
  - 0
  - 1
  - 2
  control_task: true
- spacing: text
  start_token: auto
  chat_template: false
  protocols:
  - ravishankar2021
  - hoover2021
  decoders:
  - mst
  directions:
  - dependent_to_head
  roots:
  - predicted
  train:
  - en_ewt:train
  - cs_cac
  - de_gsd
  - es_ancora
  - fi_tdt
  - fr_gsd
  - id_gsd
  - it_isdt
  - ja_gsd
  - pl_pdb
  - pt_gsd
  - ru_gsd
  - sv_talbanken
  - tr_imst
  - zh_gsd
  validation:
  - en_ewt:dev
  seed: 0
  selection_positions: 500
  gold_trees: null
  models:
  - source: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8
    name: null
    tokenizer: null
    series: null
    step: null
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
  selection_languages: []
  curve: []
  unseen_folds: 0
  random_weights: false
  allow_overlap: false
  rank: 128
  epochs: 5
  batch_size: 32
  learning_rate: 0.0005
  dropout: 0.0
  weight_decay: 0.0
  punctuation: true
  distance_weighting: 2.0
  layers:
  - 7
  seeds: []
  control_task: false
- spacing: text
  start_token: auto
  chat_template: false
  protocols:
  - ravishankar2021
  - hoover2021
  decoders:
  - mst
  directions:
  - dependent_to_head
  roots:
  - predicted
  train: []
  validation: []
  seed: 0
  selection_positions: 500
  gold_trees: null
  models:
  - source: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8
    name: null
    tokenizer: null
    series: null
    step: null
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
  curve: []
  unseen_folds: 0
  random_weights: false
  allow_overlap: false
  rank: 128
  epochs: 5
  batch_size: 32
  learning_rate: 0.0005
  dropout: 0.0
  weight_decay: 0.0
  punctuation: true
  distance_weighting: 2.0
  layers:
  - 7
  seeds: []
  control_task: false
training_curves:
  relations:
  - nsubj
  - obj
  - amod
  - case
comparisons:
- models: null
all_methods:
  protocol: ravishankar2021
baselines:
  methods:
  - adjacent
  seed: 0
