# Perturbed masking, pooled and decoded as the code of Wu et al. (2020) does, beside our own decoder. See docs/results.md.
results: results/wu2020
threads: 1

treebanks:
  release: "2.4"
  languages: [en]

perturbed_masking:
  models: [google-bert/bert-base-uncased@86b5e0934494bd15c9632b12f734a8a67f723594]
  sample: 400
  precision: bfloat16               # for speed, on a processor that has it
  spacing: words
  pieces: first
  decoders: [wu2020, directed_projective]
  roots: gold
