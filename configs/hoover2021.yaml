# Hoover, Du, Sordoni and O'Donnell (2021): Linguistic Dependencies and Statistical Dependence.
# `treelens plan` says what this costs. Use a cluster, or add `sample: 50` under treebanks.
results: results/hoover2021

treebanks:
  release: "2.7"
  languages: &pud [ar, cs, de, en, es, fi, fr, hi, id, is, it, ja, ko, pl, pt, ru, sv, th, tr, zh]
  skip_missing: true
  # The English comparison used section 22 of the licensed Wall Street Journal. If you have it as CoNLL-X,
  # uncomment this, and replace [en] by [wsj] below.
  # files: {wsj: data/wsj-22.conllx}

baselines:
  methods: [adjacent, random, length_matched]

cpmi:
  - models: [google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8]
    languages: *pud
    context_words: 30
    spacing: words                  # the study tokenised each word alone
  - models:
      - distilbert/distilbert-base-cased
      - google-bert/bert-base-cased
      - google-bert/bert-large-cased
      - facebook/bart-large
      - FacebookAI/xlm-mlm-en-2048
      - xlnet/xlnet-base-cased
      - xlnet/xlnet-large-cased
    languages: [en]
    spacing: words

# The originals learnt from licensed corpora. If you have those, put them under `treebanks.files` and `train`, or give
# plain text under `text`; these sizes want more than the 160,000 words below. Word2Vec needs treelens[word2vec].
word2vec:
  train: &train [English-GUM:train@2.4, English-LinES:train@2.4, English-ParTUT:train@2.4]
  languages: [en]
  embedding_size: 300
  epochs: 30
  window: 2                         # this and the next two were tuned by configs/word2vec.yaml
  min_count: 1
  subsampling: 1.0e-4

lstm:
  models: [lstm, onlstm, onlstm_syd]
  train: *train
  validation: &validation English-EWT:dev@2.4
  languages: [en]
  vocabulary: 10000                 # this and the next four are the sizes of Shen et al. (2019)
  embedding_size: 400
  hidden_size: 1150
  layers: 3
  chunk_size: 10
  dropout: 0.45
  learning_rate: 2.0e-3
  epochs: 100
  patience: 10

pos_cpmi:
  models: [google-bert/bert-base-cased, google-bert/bert-large-cased]
  probes: [linear, bottleneck]
  tags: [upos]                      # xpos needs treebanks that share one tag set, which these three do not
  train: *train
  validation: *validation
  languages: [en]
  spacing: words
