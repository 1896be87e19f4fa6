# Beyond both papers: controls, the alignment diagnostic, ensembles and newer models. See docs/results.md.
results: results/beyond
threads: 1

treebanks:
  release: "2.4"
  languages: [ar, cs, de, en, es, fi, fr, hi, id, it, ja, ko, pl, pt, ru, sv, tr, zh,
              Czech-CAC, German-GSD, English-EWT, Spanish-AnCora, Finnish-TDT, French-GSD, Indonesian-GSD, Italian-ISDT,
              Japanese-GSD, Polish-PDB, Portuguese-GSD, Russian-GSD, Swedish-Talbanken, Turkish-IMST, Chinese-GSD]

attention:
  - models: [&mbert google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8]
    languages: &pud [ar, cs, de, en, es, fi, fr, hi, id, it, ja, ko, pl, pt, ru, sv, tr, zh]
    prefix_alignment: true
  - models: [*mbert]
    languages: *pud
    weights: random
    sample: 200
  - models: [*mbert]
    languages: [Czech-CAC, German-GSD, English-EWT, Spanish-AnCora, Finnish-TDT, French-GSD, Indonesian-GSD, Italian-ISDT,
                Japanese-GSD, Polish-PDB, Portuguese-GSD, Russian-GSD, Swedish-Talbanken, Turkish-IMST, Chinese-GSD]
    sample: 400
  - models: [FacebookAI/xlm-roberta-base]
    languages: *pud
    spacing: words
  - models: [openai-community/gpt2]
    languages: [en]
    spacing: words
  - models: [HuggingFaceTB/SmolLM2-135M-Instruct]
    languages: [en]
    spacing: words
    start_token: <|im_start|>

ensemble:
  models: [*mbert]
  selection_languages: *pud
  selection_positions: 500
  curve: [10, 30, 100, 300, 1000]
  unseen_folds: 3
  random_weights: true
