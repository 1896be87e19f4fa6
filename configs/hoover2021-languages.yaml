# Small samples of Hoover et al. (2021): mBERT in 19 languages, and five models in English. See docs/studies.md.
results: results/hoover2021-languages
threads: 1

treebanks:
  release: "2.7"
  # All of the paper's languages but Japanese.
  languages: &pud [ar, cs, de, en, es, fi, fr, hi, id, is, it, ko, pl, pt, ru, sv, th, tr, zh]

baselines:
  methods: [adjacent, random, length_matched]

cpmi:
  - models: [google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8]
    languages: *pud
    sample: 12
  - models:
      - distilbert/distilbert-base-cased@6ea81172465e8b0ad3fddeed32b986cdcdcffcf0
      - google-bert/bert-base-cased@cd5ef92a9fb2f889e972770a36d4ed042daf221e
      - google-bert/bert-large-cased@06fa25dc1b6e034e91607fd67c247051ccaeff65
      - facebook/bart-base@aadd2ab0ae0c8268c7c9693540e9904811f36177
      - openai-community/gpt2
    languages: [en]
    sample: 30
