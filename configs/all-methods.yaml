# Every method that reads mBERT, on the same 50 English sentences. See docs/results.md.
results: results/all-methods
threads: 1

treebanks:
  release: "2.4"
  languages: &pud [ar, cs, de, en, es, fi, fr, hi, id, it, ja, ko, pl, pt, ru, sv, tr, zh]

attention:
  models: [&mbert google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8]
  languages: [en]
  decoders: &with_direction [mst, arborescence]

layer_attention:
  models: [*mbert]
  languages: [en]
  decoders: *with_direction

weighted_attention:
  models: [*mbert]
  languages: [en]
  decoders: *with_direction

# Both learn from the first 500 sentences of 18 languages. The ensemble's weights are the bundled ones.
ensemble:
  models: [*mbert]
  languages: [en]
structural_probe:
  models: [*mbert]
  selection_languages: *pud
  selection_positions: 500
  layers: [6, 7, 8]

# Of the first 89 sentences in the samples' order, 50 lie in the second half.
cpmi:
  models: [*mbert]
  languages: [en]
  sample: 89
  after: 500
  shard_sentences: 45

perturbed_masking:
  models: [*mbert]
  languages: [en]
  sample: 89
  after: 500
  shard_sentences: 45
  decoders: *with_direction
