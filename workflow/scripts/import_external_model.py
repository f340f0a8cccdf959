from gashap.pipeline.jobs import run_job

with run_job(snakemake):
    from gashap.pipeline.job_study import open_job_study
    from gashap.pipeline.stages.train import import_external_model

    import_external_model(open_job_study(snakemake))
