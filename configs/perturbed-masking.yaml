# Perturbed masking on a sample, beside the figure of Wu et al. (2020). See docs/results.md.
results: results/perturbed-masking
threads: 1

treebanks:
  release: "2.4"
  languages: [en]

perturbed_masking:
  models: [google-bert/bert-base-uncased@86b5e0934494bd15c9632b12f734a8a67f723594]
  sample: 100
  shard_sentences: 25
  decoders: [mst, directed_projective]
  roots: gold
  spacing: words                    # the study tokenised each word alone
