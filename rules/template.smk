# A treelens study: `snakemake --cores N` runs it. Its settings are in config.yaml, and rules of your own go here.

import treelens
from treelens.workflow.snakefile import checked

# Snakemake would merge a --configfile into this one, where it should replace it.
if not workflow.overwrite_configfiles:

    configfile: checked("config.yaml")


include: treelens.snakefile()


rule all:
    default_target: True
    input:
        rules.treelens_all.input,
    localrule: True


# For example, with "best_heads.csv" added to the input of `all`:
#
# rule best_heads_as_csv:
#     input:
#         rules.aggregate.output.best_heads,
#     output:
#         "best_heads.csv",
#     run:
#         treelens.load_table(input[0]).to_csv(output[0], index=False)
