from gashap.pipeline.jobs import get_job_settings, run_job

with run_job(snakemake):
    from gashap.pipeline.stages.cohort import write_usable_scans

    write_usable_scans(
        snakemake.output.scans,
        snakemake.params.stage["scan_records"],
        snakemake.input.qc,
        snakemake.input.split,
        get_job_settings(snakemake),
    )
