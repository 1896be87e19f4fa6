# What Word2Vec's score owes to its settings and to the size of its corpus, on validation trees. See docs/results.md.
results: results/word2vec
threads: 1

treebanks:
  release: "2.4"
  languages: [English-EWT:dev, en]

baselines:
  methods: [adjacent, random]

word2vec:
  - &usual
    name: usual
    train: [English-GUM:train, English-LinES:train, English-ParTUT:train]
    languages: [English-EWT:dev]
    epochs: 30
    window: 5                       # this and the next two are as is usual elsewhere; our defaults are the best below
    min_count: 2
    subsampling: 1.0e-3
  # One setting at a time.
  - {<<: *usual, name: window 1, window: 1}
  - {<<: *usual, name: window 2, window: 2}
  - {<<: *usual, name: window 10, window: 10}
  - {<<: *usual, name: 5 epochs, epochs: 5}
  - {<<: *usual, name: 90 epochs, epochs: 90}
  - {<<: *usual, name: no subsampling, subsampling: 0}
  - {<<: *usual, name: subsampling 1e-4, subsampling: 1.0e-4}
  - {<<: *usual, name: minimum count 1, min_count: 1}
  - {<<: *usual, name: minimum count 10, min_count: 10}
  # The settings that helped, together.
  - &together {<<: *usual, name: "window 1, count 1, subsampling 1e-4", window: 1, min_count: 1, subsampling: 1.0e-4}
  - &best {<<: *together, name: "window 2, count 1, subsampling 1e-4", window: 2}
  - {<<: *together, name: "window 1, count 1, subsampling 1e-5", subsampling: 1.0e-5}
  - {<<: *together, name: "window 2, count 1, subsampling 1e-5", window: 2, subsampling: 1.0e-5}
  - {<<: *together, name: "window 2, count 1, subsampling 1e-5, 90 epochs", window: 2, subsampling: 1.0e-5, epochs: 90}
  # The best of them, on less of the corpus.
  - {<<: *best, name: best on 1/8 of the corpus, corpus_share: 0.125}
  - {<<: *best, name: best on 1/4 of the corpus, corpus_share: 0.25}
  - {<<: *best, name: best on 1/2 of the corpus, corpus_share: 0.5}
  # Only these two are scored on the test sentences.
  - {<<: *usual, languages: [en]}
  - {<<: *best, languages: [en]}
