# Ravishankar, Kulmizev, Abdou, Søgaard and Nivre (2021): Attention Can Reflect Syntactic Structure (If You Let It).
# Fine-tuning at this schedule wants a GPU. For sections 3.2 and 4 alone, add `--config finetune=off`.
results: results/ravishankar2021

treebanks:
  release: "2.4"
  languages: &pud [ar, cs, de, en, es, fi, fr, hi, id, it, ja, ko, pl, pt, ru, sv, tr, zh]

baselines:
  methods: [adjacent, random]

attention:
  models: [&mbert google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8]
  spacing: words                    # the study tokenised each word alone

finetune:
  model: *mbert
  train_languages: *pud
  variants: [all, key, query, kq, value, dense, frozen]
  # The paper decodes attention on the sentences that it trained on. `held_out` gives the figure beside it.
  data_modes: [paper, held_out]
  epochs: 20
  encoder_learning_rate: 3.0e-5
  parser_learning_rate: 3.0e-5
  max_gradient_norm: 5
  spacing: words
