from gashap.pipeline.jobs import run_job

with run_job(snakemake):
    from gashap.pipeline.job_study import open_job_study
    from gashap.pipeline.stages.explain import write_heatmaps

    write_heatmaps(open_job_study(snakemake), [snakemake.wildcards.scan])
