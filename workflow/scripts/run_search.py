from gashap.pipeline.jobs import run_job

with run_job(snakemake) as fingerprint:
    from gashap.pipeline.job_study import open_job_checkpoint, open_job_study
    from gashap.pipeline.stages.search import write_search

    with open_job_checkpoint(snakemake, fingerprint) as checkpoint:
        write_search(open_job_study(snakemake), snakemake.wildcards.name, checkpoint)
