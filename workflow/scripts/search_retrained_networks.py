from gashap.pipeline.jobs import run_job

with run_job(snakemake):
    from gashap.pipeline.job_study import open_job_study
    from gashap.pipeline.retraining import write_retrained_searches

    write_retrained_searches(open_job_study(snakemake), int(snakemake.wildcards.number))
