from gashap.pipeline.jobs import get_job_settings, run_job

with run_job(snakemake):
    from gashap.pipeline.stages.tabular import score_fold

    fold_number = int(snakemake.wildcards.fold)
    score_fold(snakemake.input.dataset, fold_number, get_job_settings(snakemake), snakemake.output.result)
