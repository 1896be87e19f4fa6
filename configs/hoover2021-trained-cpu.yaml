# The systems of Hoover et al. (2021) that need training, at a size for two cores. See docs/replication.md.
results: results/hoover2021-trained-cpu
threads: 1

treebanks:
  release: "2.7"
  languages: [en]
  seed: 2                           # the same 50 sentences as in hoover2021-cpu.yaml

baselines:
  methods: [adjacent, random, length_matched]

word2vec:
  train: &train [English-GUM:train@2.4, English-LinES:train@2.4, English-ParTUT:train@2.4]
  epochs: 30

lstm:
  models: [lstm, onlstm, onlstm_syd]
  train: *train
  validation: &validation English-EWT:dev@2.4
  epochs: 12

pos_cpmi:
  models: [&distilbert distilbert/distilbert-base-cased@6ea81172465e8b0ad3fddeed32b986cdcdcffcf0]
  probes: [linear, bottleneck]
  train: *train
  validation: *validation
  sample: 50
  shard_sentences: 25

# The same model's word CPMI and attention, to compare with.
cpmi:
  models: [*distilbert]
  sample: 50
  shard_sentences: 25

attention:
  models: [*distilbert]
  protocols: [hoover2021]
