"""Gates, memory systems and judges, and the job that scores them on a benchmark."""
