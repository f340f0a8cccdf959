from gashap.pipeline.jobs import run_job

with run_job(snakemake):
    from gashap.pipeline.stages.cohort import write_left_out_table

    write_left_out_table(snakemake.output.table, snakemake.params.stage["left_out"])
