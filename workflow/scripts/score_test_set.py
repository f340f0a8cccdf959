from gashap.pipeline.jobs import run_job

with run_job(snakemake):
    from gashap.pipeline.job_study import open_job_study
    from gashap.pipeline.stages.evaluate import write_test_scores

    write_test_scores(open_job_study(snakemake))
