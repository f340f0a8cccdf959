from gashap.pipeline.jobs import get_job_settings, run_job

with run_job(snakemake):
    from gashap.pipeline.stages.tabular import prepare_dataset

    settings = get_job_settings(snakemake)
    prepare_dataset(snakemake.input.table, settings, snakemake.output.dataset, snakemake.output.cleaned)
