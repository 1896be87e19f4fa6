# GPT-2 on BLiMP, and subject-verb agreement without some heads. It needs BLiMP's `data` folder as ./blimp.
# See docs/results.md.
results: results/minimal-pairs
threads: 1

treebanks:
  release: "2.4"
  languages: [en]

minimal_pairs:
  - models: [&gpt2 openai-community/gpt2]
    files: {blimp: "blimp/*.jsonl"}
    sample: 100
  - &agreement
    models: [*gpt2]
    files: {agreement: ["blimp/*subject_verb_agreement*.jsonl", "blimp/distractor_agreement*.jsonl"]}
    sample: 100
    precision: bfloat16             # for speed, on a processor that has it
    ablations:
      - {paradigms: "*", relation: nsubj, language: en, heads: [1, 5, 10]}
  # A masked model reads each sentence once for each of its pieces, so it gets fewer choices of heads.
  - <<: *agreement
    models: [google-bert/bert-base-cased]
    sample: 50
    ablations:
      - {paradigms: "*", relation: nsubj, language: en, heads: [5]}
