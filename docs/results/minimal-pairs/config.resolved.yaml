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
minimal_pairs:
- spacing: text
  start_token: auto
  chat_template: false
  models:
  - source: openai-community/gpt2
    name: null
    tokenizer: null
    series: null
    step: null
  files:
    blimp:
    - blimp/*.jsonl
  good: null
  bad: null
  sample: 100
  seed: 0
  precision: null
  ablations: []
- spacing: text
  start_token: auto
  chat_template: false
  models:
  - source: openai-community/gpt2
    name: null
    tokenizer: null
    series: null
    step: null
  files:
    agreement:
    - blimp/*subject_verb_agreement*.jsonl
    - blimp/distractor_agreement*.jsonl
  good: null
  bad: null
  sample: 100
  seed: 0
  precision: bfloat16
  ablations:
  - paradigms:
    - '*'
    relation: nsubj
    language: en
    heads:
    - 1
    - 5
    - 10
    name: null
    sample: null
- spacing: text
  start_token: auto
  chat_template: false
  models:
  - source: google-bert/bert-base-cased
    name: null
    tokenizer: null
    series: null
    step: null
  files:
    agreement:
    - blimp/*subject_verb_agreement*.jsonl
    - blimp/distractor_agreement*.jsonl
  good: null
  bad: null
  sample: 50
  seed: 0
  precision: bfloat16
  ablations:
  - paradigms:
    - '*'
    relation: nsubj
    language: en
    heads:
    - 5
    name: null
    sample: null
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
