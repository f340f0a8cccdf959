from gashap.pipeline.jobs import run_job

with run_job(snakemake) as fingerprint:
    from gashap.pipeline.job_study import open_job_checkpoint, open_job_study
    from gashap.pipeline.stages.train import write_network
    from gashap.spatial.window import Window

    window = Window.from_rows(snakemake.params.stage["window"])
    with open_job_checkpoint(snakemake, fingerprint) as checkpoint:
        write_network(open_job_study(snakemake), snakemake.wildcards.network, window, checkpoint)
