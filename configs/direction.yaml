# Direction, a fair test of left-to-right models, and SUD beside UD. See docs/results.md.
# It needs en_pud-sud-test.conllu, of SUD_English-PUD 2.12, in the folder that it is run from.
results: results/direction
threads: 1

treebanks:
  release: "2.4"
  languages: [ar, cs, de, en, es, fi, fr, hi, id, it, ja, ko, pl, pt, ru, sv, tr, zh]
  annotations:
    sud: {en: en_pud-sud-test.conllu}

attention:
  - models: [&mbert google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8]
    decoders: [mst, arborescence]
    directions: [dependent_to_head, head_to_dependent]
    published_fit: true
  - models: &newer
      - answerdotai/ModernBERT-base
      - openai-community/gpt2
      - EleutherAI/pythia-160m
      - HuggingFaceTB/SmolLM2-135M
    languages: [en]
    spacing: words
    decoders: [mst, arborescence]
    directions: [dependent_to_head, head_to_dependent]

layer_attention:
  models: [*mbert]

weighted_attention:
  - models: [*mbert]
    languages: [en]
  - models: *newer
    languages: [en]
    spacing: words
