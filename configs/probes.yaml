# Structural and labelled probes on mBERT, selected on PUD 1 to 500 and evaluated on the rest. See docs/results.md.
# The learning rate was chosen inside the first half. No other rank has been tried at this size.
results: results/probes
threads: 1

treebanks:
  release: "2.4"
  languages: &pud [ar, cs, de, en, es, fi, fr, hi, id, it, ja, ko, pl, pt, ru, sv, tr, zh]

structural_probe:
  - models: [&mbert google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8]
    selection_languages: *pud
    selection_positions: 500
    layers: [6, 7, 8]
  - models: [{name: mBERT-English, source: *mbert}]
    languages: [en]
    selection_languages: [en]
    selection_positions: 500
