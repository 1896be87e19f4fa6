# Structural probes on mBERT's layer 7, from whole treebanks. Their settings were tuned on EWT's development set alone.
# There the default loss scores 79.9; without punctuation, 80.5; with `weight_decay: 6` as well, 81.4; and with
# `distance_weighting: 2`, 83.5. That last loss is no longer Hewitt and Manning's, so it is used only for PUD.
# See docs/results.md.
results: results/probes-ewt
threads: 1
precision: bfloat16                 # for speed, on a processor that has it

treebanks:
  release: "2.4"
  languages: [en_ewt, ar, cs, de, en, es, fi, fr, hi, id, it, ja, ko, pl, pt, ru, sv, tr, zh]

structural_probe:
  # English, with the usual loss.
  - models: [&mbert google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8]
    train: en_ewt:train
    validation: en_ewt:dev
    languages: [en_ewt]
    layers: [7]
    seeds: [0, 1, 2]
    control_task: true
    protocols: [hoover2021]
    punctuation: false
    weight_decay: 6
    dropout: 0
    epochs: 5
  # PUD, from other treebanks alone. Arabic, Hindi and Korean have none among them.
  - &weighted
    models: [*mbert]
    train: [en_ewt:train, cs_cac, de_gsd, es_ancora, fi_tdt, fr_gsd, id_gsd, it_isdt, ja_gsd, pl_pdb, pt_gsd, ru_gsd,
            sv_talbanken, tr_imst, zh_gsd]
    validation: en_ewt:dev
    languages: &pud [ar, cs, de, en, es, fi, fr, hi, id, it, ja, ko, pl, pt, ru, sv, tr, zh]
    layers: [7]
    protocols: [ravishankar2021, hoover2021]
    distance_weighting: 2
    dropout: 0
    epochs: 5
  # PUD's second half, from its first, as in probes.yaml.
  - {<<: *weighted, train: [], validation: [], selection_languages: *pud}
