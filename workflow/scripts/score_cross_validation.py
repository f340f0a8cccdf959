from gashap.pipeline.jobs import run_job

with run_job(snakemake):
    from gashap.pipeline.job_study import open_job_study
    from gashap.pipeline.stages.train import write_cross_validation

    write_cross_validation(open_job_study(snakemake))
