from gashap.pipeline.jobs import get_job_settings, run_job

with run_job(snakemake):
    from gashap.pipeline.stages.tabular_comparison import write_cost_curves

    write_cost_curves(snakemake.input.dataset, get_job_settings(snakemake), snakemake.output.curves)
