# All seven variants of Ravishankar et al. (2021) at a schedule that two cores finish within an hour.
# It is too short to compare them; ravishankar2021-longer.yaml does. See docs/results.md.
results: results/ravishankar2021-cpu
threads: 1
keep_matrices: false

treebanks:
  release: "2.4"
  languages: &pud [ar, cs, de, en, es, fi, fr, hi, id, it, ja, ko, pl, pt, ru, sv, tr, zh]
  sample: 50

finetune:
  model: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8
  train_languages: *pud
  spacing: words                    # the study tokenised each word alone
  variants: [all, key, query, kq, value, dense, frozen]
  steps: 150
  batch_size: 16
  encoder_learning_rate: 1.0e-4
  parser_learning_rate: 1.0e-3
