"""One module for each kind of job: it reads the job's inputs and writes its outputs."""
