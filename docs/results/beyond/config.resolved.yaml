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
  - Czech-CAC
  - German-GSD
  - English-EWT
  - Spanish-AnCora
  - Finnish-TDT
  - French-GSD
  - Indonesian-GSD
  - Italian-ISDT
  - Japanese-GSD
  - Polish-PDB
  - Portuguese-GSD
  - Russian-GSD
  - Swedish-Talbanken
  - Turkish-IMST
  - Chinese-GSD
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
  sample: null
  weights:
  - pretrained
  prefix_alignment: true
  published_fit: false
- layers: null
  protocols:
  - ravishankar2021
  decoders:
  - mst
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
  sample: 200
  weights:
  - random
  prefix_alignment: false
  published_fit: false
- layers: null
  protocols:
  - ravishankar2021
  decoders:
  - mst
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
  - Czech-CAC
  - German-GSD
  - English-EWT
  - Spanish-AnCora
  - Finnish-TDT
  - French-GSD
  - Indonesian-GSD
  - Italian-ISDT
  - Japanese-GSD
  - Polish-PDB
  - Portuguese-GSD
  - Russian-GSD
  - Swedish-Talbanken
  - Turkish-IMST
  - Chinese-GSD
  sample: 400
  weights:
  - pretrained
  prefix_alignment: false
  published_fit: false
- layers: null
  protocols:
  - ravishankar2021
  decoders:
  - mst
  directions:
  - dependent_to_head
  roots:
  - best
  symmetrisations:
  - product
  models:
  - source: FacebookAI/xlm-roberta-base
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
  sample: null
  weights:
  - pretrained
  prefix_alignment: false
  published_fit: false
  spacing: words
- layers: null
  protocols:
  - ravishankar2021
  decoders:
  - mst
  directions:
  - dependent_to_head
  roots:
  - best
  symmetrisations:
  - product
  models:
  - source: openai-community/gpt2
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
  spacing: words
- layers: null
  protocols:
  - ravishankar2021
  decoders:
  - mst
  directions:
  - dependent_to_head
  roots:
  - best
  symmetrisations:
  - product
  models:
  - source: HuggingFaceTB/SmolLM2-135M-Instruct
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
  spacing: words
  start_token: <|im_start|>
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
  curve:
  - 10
  - 30
  - 100
  - 300
  - 1000
  unseen_folds: 3
  random_weights: true
  allow_overlap: false
  epochs: 3
  batch_size: 16
  learning_rate: 0.15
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
