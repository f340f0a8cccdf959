from gashap.pipeline.jobs import run_job, unpacked

with run_job(snakemake):
    from gashap.evaluation.baselines import score_baselines

    score_baselines(*unpacked(snakemake))
