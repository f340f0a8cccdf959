from gashap.pipeline.jobs import get_job_settings, run_job

with run_job(snakemake):
    from gashap.pipeline.stages.cohort import write_split

    settings = get_job_settings(snakemake)
    write_split(snakemake.output.split, snakemake.params.stage["subjects"], settings.split, settings.seed)
