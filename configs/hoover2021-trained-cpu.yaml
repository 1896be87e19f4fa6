# The word-level models of Hoover et al. (2021), trained at a size for two cores. See docs/results.md.
results: results/hoover2021-trained-cpu
threads: 1

treebanks:
  release: "2.7"
  languages: [en]

baselines:
  methods: [adjacent, random, length_matched]

word2vec:
  train: &train [English-GUM:train@2.4, English-LinES:train@2.4, English-ParTUT:train@2.4]
  epochs: 30
  window: 2                         # this and the next two were tuned by configs/word2vec.yaml
  min_count: 1
  subsampling: 1.0e-4

lstm:
  models: [lstm, onlstm, onlstm_syd]
  train: *train
  validation: English-EWT:dev@2.4
  epochs: 12
