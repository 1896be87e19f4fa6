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
  annotations:
    sud:
      en:
      - en_pud-sud-test.conllu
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
  - head_to_dependent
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
  languages: null
  sample: null
  weights:
  - pretrained
  prefix_alignment: false
  published_fit: true
- layers: null
  protocols:
  - ravishankar2021
  decoders:
  - mst
  - arborescence
  directions:
  - dependent_to_head
  - head_to_dependent
  roots:
  - best
  symmetrisations:
  - product
  models:
  - source: answerdotai/ModernBERT-base
    name: null
    tokenizer: null
    series: null
    step: null
  - source: openai-community/gpt2
    name: null
    tokenizer: null
    series: null
    step: null
  - source: EleutherAI/pythia-160m
    name: null
    tokenizer: null
    series: null
    step: null
  - source: HuggingFaceTB/SmolLM2-135M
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
layer_attention:
- protocols:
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
  languages: null
weighted_attention:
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
  - en
  sample: null
  weights:
  - pretrained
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
  - source: answerdotai/ModernBERT-base
    name: null
    tokenizer: null
    series: null
    step: null
  - source: openai-community/gpt2
    name: null
    tokenizer: null
    series: null
    step: null
  - source: EleutherAI/pythia-160m
    name: null
    tokenizer: null
    series: null
    step: null
  - source: HuggingFaceTB/SmolLM2-135M
    name: null
    tokenizer: null
    series: null
    step: null
  languages:
  - en
  sample: null
  weights:
  - pretrained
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
