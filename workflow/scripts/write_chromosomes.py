from gashap.pipeline.jobs import run_job

with run_job(snakemake):
    from gashap.pipeline.job_study import open_job_study
    from gashap.pipeline.stages.search import write_initial_population

    write_initial_population(
        open_job_study(snakemake), snakemake.wildcards.name, snakemake.params.stage["cuts"]
    )
