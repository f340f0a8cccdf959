from gashap.pipeline.jobs import get_job_settings, run_job

with run_job(snakemake):
    from gashap.pipeline.stages.tabular import fit_final_model

    fit_final_model(snakemake.input.dataset, get_job_settings(snakemake), snakemake.output.model)
