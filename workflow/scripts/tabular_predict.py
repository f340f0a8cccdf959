from gashap.pipeline.jobs import run_job

with run_job(snakemake):
    from gashap.pipeline.stages.tabular_prediction import write_predictions

    write_predictions(snakemake.input.model, snakemake.input.table, snakemake.output.predictions)
