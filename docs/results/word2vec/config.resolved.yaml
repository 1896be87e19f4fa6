plugins: []
treebanks:
  release: '2.4'
  languages:
  - English-EWT:dev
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 2
  embedding_size: 200
  epochs: 30
  model: null
  name: usual
  window: 5
  negative: 15
  subsampling: 0.001
  corpus_share: 1.0
  workers: 1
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 2
  embedding_size: 200
  epochs: 30
  model: null
  name: window 1
  window: 1
  negative: 15
  subsampling: 0.001
  corpus_share: 1.0
  workers: 1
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 2
  embedding_size: 200
  epochs: 30
  model: null
  name: window 2
  window: 2
  negative: 15
  subsampling: 0.001
  corpus_share: 1.0
  workers: 1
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 2
  embedding_size: 200
  epochs: 30
  model: null
  name: window 10
  window: 10
  negative: 15
  subsampling: 0.001
  corpus_share: 1.0
  workers: 1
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 2
  embedding_size: 200
  epochs: 5
  model: null
  name: 5 epochs
  window: 5
  negative: 15
  subsampling: 0.001
  corpus_share: 1.0
  workers: 1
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 2
  embedding_size: 200
  epochs: 90
  model: null
  name: 90 epochs
  window: 5
  negative: 15
  subsampling: 0.001
  corpus_share: 1.0
  workers: 1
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 2
  embedding_size: 200
  epochs: 30
  model: null
  name: no subsampling
  window: 5
  negative: 15
  subsampling: 0.0
  corpus_share: 1.0
  workers: 1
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 2
  embedding_size: 200
  epochs: 30
  model: null
  name: subsampling 1e-4
  window: 5
  negative: 15
  subsampling: 0.0001
  corpus_share: 1.0
  workers: 1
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 1
  embedding_size: 200
  epochs: 30
  model: null
  name: minimum count 1
  window: 5
  negative: 15
  subsampling: 0.001
  corpus_share: 1.0
  workers: 1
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 10
  embedding_size: 200
  epochs: 30
  model: null
  name: minimum count 10
  window: 5
  negative: 15
  subsampling: 0.001
  corpus_share: 1.0
  workers: 1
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 1
  embedding_size: 200
  epochs: 30
  model: null
  name: window 1, count 1, subsampling 1e-4
  window: 1
  negative: 15
  subsampling: 0.0001
  corpus_share: 1.0
  workers: 1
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 1
  embedding_size: 200
  epochs: 30
  model: null
  name: window 2, count 1, subsampling 1e-4
  window: 2
  negative: 15
  subsampling: 0.0001
  corpus_share: 1.0
  workers: 1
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 1
  embedding_size: 200
  epochs: 30
  model: null
  name: window 1, count 1, subsampling 1e-5
  window: 1
  negative: 15
  subsampling: 1.0e-05
  corpus_share: 1.0
  workers: 1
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 1
  embedding_size: 200
  epochs: 30
  model: null
  name: window 2, count 1, subsampling 1e-5
  window: 2
  negative: 15
  subsampling: 1.0e-05
  corpus_share: 1.0
  workers: 1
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 1
  embedding_size: 200
  epochs: 90
  model: null
  name: window 2, count 1, subsampling 1e-5, 90 epochs
  window: 2
  negative: 15
  subsampling: 1.0e-05
  corpus_share: 1.0
  workers: 1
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 1
  embedding_size: 200
  epochs: 30
  model: null
  name: best on 1/8 of the corpus
  window: 2
  negative: 15
  subsampling: 0.0001
  corpus_share: 0.125
  workers: 1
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 1
  embedding_size: 200
  epochs: 30
  model: null
  name: best on 1/4 of the corpus
  window: 2
  negative: 15
  subsampling: 0.0001
  corpus_share: 0.25
  workers: 1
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
  languages:
  - English-EWT:dev
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 1
  embedding_size: 200
  epochs: 30
  model: null
  name: best on 1/2 of the corpus
  window: 2
  negative: 15
  subsampling: 0.0001
  corpus_share: 0.5
  workers: 1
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
  languages:
  - en
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 2
  embedding_size: 200
  epochs: 30
  model: null
  name: usual
  window: 5
  negative: 15
  subsampling: 0.001
  corpus_share: 1.0
  workers: 1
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
  languages:
  - en
  sample: null
  symmetrisations:
  - sum
  values:
  - signed
  train:
  - English-GUM:train
  - English-LinES:train
  - English-ParTUT:train
  text: []
  lowercase: true
  min_count: 1
  embedding_size: 200
  epochs: 30
  model: null
  name: window 2, count 1, subsampling 1e-4
  window: 2
  negative: 15
  subsampling: 0.0001
  corpus_share: 1.0
  workers: 1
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
  seed: 0
