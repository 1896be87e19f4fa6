# The default run: real models on a bundled sample of 30 sentences in each of three languages.
# The sample is model-labelled, and is a demonstration only. For a study of your own, see docs/config.md.
results: results

treebanks:
  bundled: [en, de, fr]

attention:
  models: [&mbert google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8]

cpmi:
  models: [*mbert]
  languages: [en]
  sample: 10
