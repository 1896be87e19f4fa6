# All seven variants of Ravishankar et al. (2021), for 400 steps each, on two cores.
# See docs/results.md.
results: results/ravishankar2021-longer
threads: 1
keep_matrices: false

treebanks:
  release: "2.4"
  languages: &pud [ar, cs, de, en, es, fi, fr, hi, id, it, ja, ko, pl, pt, ru, sv, tr, zh]
  sample: 100

finetune:
  model: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8
  train_languages: *pud
  spacing: words                    # the study tokenised each word alone
  variants: [all, key, query, kq, value, dense, frozen]
  steps: 400
  batch_size: 16
  variant_learning_rates:
    {all: &rates [1.0e-4, 5.0e-4], key: *rates, query: *rates, kq: *rates, value: *rates, dense: *rates}
  trial_steps: 40
  parser_learning_rate: 1.0e-3
  snapshots: [0, 100, 200, 300, 400]
  snapshot_variants: [kq, value]
  snapshot_languages: [en, fr, ko, ru]
  published_fit: [all, value]
