from pathlib import Path

from gashap.pipeline.jobs import run_job, unpacked

with run_job(snakemake):
    from gashap.attribution.scan_stage import explain_scan
    from gashap.network.trained import load_classifier
    from gashap.utils.progress import log_progress

    results, settings = unpacked(snakemake)
    batch = results.create_scratch(Path(snakemake.output.folder))
    network = load_classifier(snakemake.input.network)
    for scan, explanation in log_progress(settings["scans"].items(), "scans explained"):
        explain_scan(batch, settings, network, scan, explanation["label"], explanation["background"])
