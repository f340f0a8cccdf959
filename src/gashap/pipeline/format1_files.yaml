# Glob patterns of what versions up to 0.4.0 wrote, which kept no manifest. They describe stored studies, and never change.
scan_suffixes:
  - _desc-qc.json
  - _desc-qc.png
  - _from-T1w_to-MNI152NLin6Asym_xfm.txt
  - _space-MNI152NLin6Asym_desc-preproc_T1w.nii.gz
imaging: [
  qc.tsv, cohort/left_out.tsv, cohort/scans.tsv, atlas/atlas.nii.gz, atlas/atlas.tsv, demo/sub-synthetic*_T1w.nii.gz,
  sub-*/**/sub-*_space-MNI152NLin6Asym_desc-shap_statmap.nii.gz,
  networks/cross_validation.json, networks/*/network.npz, networks/*/history.tsv, networks/*/logits.tsv, networks/own/model.*,
  heatmaps/summary.npz, heatmaps/region_scores.tsv, heatmaps/mean_shap.nii.gz,
  heatmaps/batch_*/sub-*/**/*_statmap.nii.gz, heatmaps/batch_*/.snakemake_timestamp,
  search/*/chromosomes.tsv, search/*/history.tsv, search/*/best.json, search/stability/job-*.json,
  search/stability/retrained-*.json, search/answer.json,
  subtypes/subtypes.json, subtypes/members.tsv, subtypes/subtype-*_mask.nii.gz, evaluation/baselines.json]
imaging_rules: [
  adopt_network, choose_answer, demo_scans, describe_regions, explain_batch, explain_scan, judge_networks, list_left_out,
  report, retrain_and_resample, run_resamples, run_search, score_baselines, score_test_set, screen_scans, search_subtypes,
  store_atlas, store_split, summarise_heatmaps, tabulate_qc, take_heatmap, train_network, write_chromosomes, write_metrics]
# Only in a study whose final selection has run.
final_results: [
  regions.tsv, stand_ins.tsv, mask.nii.gz, metrics.json, dataset_description.json, report.html, report_shareable.html,
  evaluation/all_regions.tsv, evaluation/trade_off.tsv, evaluation/test.json, evaluation/test_logits.tsv,
  figures/.snakemake_timestamp]
figures: [
  chromosomes, compared, controls, curves, mean_shap, participants/samples, regions, stability, "subtype-[0-9]", trade_off]
tabular: [
  questionnaire.csv, cleaned.csv, model.json, best-cost.tsv, predictions.tsv, report.html, metrics.json, features.tsv,
  people.tsv, work/dataset.json, work/dataset.npz, work/fold-*.json, figures/columns.pdf, figures/columns.png,
  figures/best-cost.pdf, figures/best-cost.png, figures/.snakemake_timestamp]
