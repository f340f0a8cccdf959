from gashap.pipeline.jobs import get_job_settings, run_job

with run_job(snakemake):
    from gashap.pipeline.stages.tabular_questionnaire import write_questionnaire

    write_questionnaire(get_job_settings(snakemake).seed, snakemake.output.table)
