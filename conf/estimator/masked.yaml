# Pseudo-perplexity under a masked model such as BERT. Not a bound.
_target_: entrolab.estimators.Masked
model: google-bert/bert-base-cased
model_revision: null  # A branch, tag or commit.
window: null  # Defaults to the model's context, at most 2048.
masking: token  # Or word: the rest of the token's word is masked too.
split: auto
dtype: float32
trust_remote_code: false
device: null  # Defaults to the best present: cuda, mps, cpu.
batch_size: null  # Windows at once. Defaults to what suits the device.
threads: null
