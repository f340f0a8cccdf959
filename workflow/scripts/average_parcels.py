from gashap.pipeline.jobs import run_job

with run_job(snakemake):
    from gashap.pipeline.job_study import open_job_study
    from gashap.pipeline.stages.train import write_parcel_means

    write_parcel_means(open_job_study(snakemake))
