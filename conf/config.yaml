defaults:
  - _self_
  - corpus: pydocs
  - alphabet: raw
  - estimator: shannon
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

corpus:
  train_fraction: null  # Train on only this share of the training split.

results_dir: results/runs
labels: {}  # Columns of your own, as in labels.step=500. They are not in the signature.
force: false  # Run a job even if its record exists.

hydra:
  output_subdir: null  # The record holds the settings.
  job:
    name: entrolab
    chdir: false
  sweep:
    dir: ${results_dir}/launch-${now:%Y%m%d-%H%M%S}-${unique:}  # For a launcher's logs.
