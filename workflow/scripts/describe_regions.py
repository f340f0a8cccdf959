from gashap.pipeline.jobs import run_job

with run_job(snakemake):
    from gashap.pipeline.job_study import open_job_study
    from gashap.pipeline.stages.evaluate import write_regions

    write_regions(open_job_study(snakemake), snakemake.params.stage["is_synthetic"])
