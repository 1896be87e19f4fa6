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
word2vec:
- seed: 0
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
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train@2.4
  - English-LinES:train@2.4
  - English-ParTUT:train@2.4
  text: []
  lowercase: true
  min_count: 1
  embedding_size: 200
  epochs: 30
  model: null
  name: null
  window: 2
  negative: 15
  subsampling: 0.0001
  corpus_share: 1.0
  workers: 1
lstm:
  seed: 0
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
  sample: null
  symmetrisations:
  - sum
  values:
  - absolute
  - signed
  text: []
  lowercase: true
  min_count: 2
  embedding_size: 200
  epochs: 12
  models:
  - lstm
  - onlstm
  - onlstm_syd
  vocabulary: 10000
  hidden_size: 400
  layers: 2
  chunk_size: 10
  dropout: 0.4
  mask_rate: 0.1
  distance_weight: 0.75
  learning_rate: 0.004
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
