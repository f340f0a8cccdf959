from gashap.pipeline.jobs import get_job_settings, run_job

with run_job(snakemake):
    from gashap.pipeline.stages.demo import generate_demo_scans

    settings = get_job_settings(snakemake)
    is_case = snakemake.params.stage["is_case"]
    generate_demo_scans(snakemake.output.scans, is_case, settings.demo, settings.seed)
