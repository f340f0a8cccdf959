from gashap.pipeline.jobs import run_job

with run_job(snakemake):
    from gashap.pipeline.job_study import open_job_study
    from gashap.pipeline.stages.subtypes import write_subtypes

    write_subtypes(open_job_study(snakemake))
