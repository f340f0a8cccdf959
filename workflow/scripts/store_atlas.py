from gashap.pipeline.jobs import get_job_root, get_job_settings, run_job

with run_job(snakemake):
    from gashap.pipeline.stages.atlas import write_atlas

    write_atlas(get_job_root(snakemake), get_job_settings(snakemake).atlas)
