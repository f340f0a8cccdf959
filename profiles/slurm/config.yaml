# snakemake --profile profiles/slurm. docs/clusters.md explains it.
executor: slurm
jobs: 50
latency-wait: 60
# sacct needs accounting, which not every cluster keeps. The plugin turns to it where squeue forgets too soon.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 20
# Memory and time are multiplied by the attempt.
retries: 2

# default-resources:
#   slurm_account: my-account
#   slurm_partition: my-partition

# A scan takes seconds, which is less than Slurm takes to start a job.
groups:
  preprocess_scan: preprocess
  explain_scan: explain
group-components:
  preprocess: 32
  explain: 32
# The most that one job may ask for, so no more than a node has. A group runs this many scans at a time.
cores: 2

# To train on a GPU:
# set-resources:
#   train_network:
#     gpu: 1
#     slurm_partition: my-gpu-partition
