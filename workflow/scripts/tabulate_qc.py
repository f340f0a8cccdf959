from gashap.pipeline.jobs import run_job

with run_job(snakemake):
    from gashap.pipeline.stages.cohort import write_qc_table

    stage = snakemake.params.stage
    write_qc_table(snakemake.output.qc, stage["scan_records"], snakemake.input.records, stage["qc_overrides"])
