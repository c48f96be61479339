defaults:
  - _self_
  - corpus: pydocs
  - alphabet: raw
  - estimator: shannon
  - experiment: null
  - override hydra/sweeper: entrolab
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

corpus:
  train_fraction: null  # Train on only this share of the training split.

results_dir: results/runs
labels: {}  # Columns of your own, as in labels.step=500. They are not in the signature.
force: false  # Run a job even if its record exists.
objective: bits_per_char  # The column that a sweeper such as Optuna minimises.

hydra:
  mode: ${entrolab.mode:}  # MULTIRUN for a study that lists jobs.
  output_subdir: null  # The record holds the settings.
  job:
    name: entrolab
    chdir: false
  run:
    dir: ${results_dir}/launch-${now:%Y%m%d-%H%M%S}-${entrolab.unique:}  # Removed if it stays empty.
  sweep:
    dir: ${hydra.run.dir}
  help:
    template: |-
      Measure the entropy of a text, and put every method in one table.

      usage: entrolab [-m] [KEY=VALUE ...]
             entrolab SUBCOMMAND --help

      choices (--cfg shows the settings of each):
      $APP_CONFIG_GROUPS
      subcommands:
      ${entrolab.subcommands:}

      examples:
        entrolab experiment=quickstart
        entrolab corpus.path=book.txt alphabet=shannon27 estimator=shannon
        entrolab corpus=wikitext2 estimator=kneser_ney estimator.unit=word 'estimator.orders=[2,3,4,5]'
        entrolab -m corpus=enwik8,text8 estimator=shannon,kenlm,transformer hydra/launcher=joblib
        entrolab report results/runs --index model --columns domain --value bits_per_byte
        entrolab convert 16.4 word_perplexity bits_per_word

      This is a Hydra application: --hydra-help lists Hydra's own flags.
