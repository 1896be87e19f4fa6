# Snakemake applies this to every run.

# Each output's provenance record says whether it is current, under any profile. With dates alone, Snakemake's notes
# under .snakemake need never be cleared, so its own report stays whole.
rerun-triggers: mtime
rerun-incomplete: true
# Snakemake would otherwise read every input of a job again for each of its outputs, and the tables have thousands.
max-checksum-file-size: 0
# treelens locks the results folder itself, in a way that a killed run cannot leave behind.
nolock: true
scheduler: greedy

# A dry run lists each job's files. A real run would bury its progress under them.
__use_yte__: true
__definitions__: ["import re, sys"]
?if not any(re.fullmatch("-[Ffkp]*n[Ffkp]*|--dry-?run", word) for word in sys.argv):
  quiet: rules
