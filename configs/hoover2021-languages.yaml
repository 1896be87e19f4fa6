# A small sample of Hoover et al. (2021) in each of 19 languages, with mBERT. See docs/results.md.
results: results/hoover2021-languages
threads: 1

treebanks:
  release: "2.7"
  # All of the paper's languages but Japanese.
  languages: [ar, cs, de, en, es, fi, fr, hi, id, is, it, ko, pl, pt, ru, sv, th, tr, zh]

baselines:
  methods: [adjacent, random, length_matched]

cpmi:
  models: [google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8]
  sample: 12
  shard_sentences: 6                # Thai alone is a quarter of the work
  spacing: words                    # the study tokenised each word alone
