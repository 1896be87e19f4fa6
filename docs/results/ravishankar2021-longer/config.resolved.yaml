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
  sample: 100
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
finetune:
  model:
  - source: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8
    name: null
    tokenizer: null
    series: null
    step: null
  train_languages:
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
  languages: null
  variants:
  - all
  - key
  - query
  - kq
  - value
  - dense
  - frozen
  data_modes:
  - held_out
  seeds:
  - 0
  epochs: 20
  steps: 400
  batch_size: 16
  encoder_learning_rate: 3.0e-05
  variant_learning_rates:
    all:
    - 0.0001
    - 0.0005
    key:
    - 0.0001
    - 0.0005
    query:
    - 0.0001
    - 0.0005
    kq:
    - 0.0001
    - 0.0005
    value:
    - 0.0001
    - 0.0005
    dense:
    - 0.0001
    - 0.0005
  trial_steps: 40
  parser_learning_rate: 0.001
  max_gradient_norm: 5.0
  mixed_precision: true
  snapshots:
  - 0
  - 100
  - 200
  - 300
  - 400
  snapshot_variants:
  - kq
  - value
  snapshot_languages:
  - en
  - fr
  - ko
  - ru
  published_fit:
  - all
  - value
  test_sets: {}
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
