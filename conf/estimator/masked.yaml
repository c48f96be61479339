# Pseudo-perplexity under a masked model such as BERT. Not a bound.
_target_: entrolab.estimators.Masked
model: google-bert/bert-base-cased
model_revision: null  # A branch, tag or commit.
tokenizer: null  # A Hub name, a folder, a file or bytes. Defaults to the model's own.
window: null  # Defaults to the model's context, at most 2048.
masking: token  # Or word: the rest of the token's word is masked too.
split: auto
dtype: null  # float32 by default; or bfloat16, float16.
trust_remote_code: false
device: null  # Defaults to the best present: cuda, mps, cpu.
device_map: null  # auto spreads a large model over the GPUs and the machine's memory.
batch_size: null  # Windows at once. Defaults to what suits the device.
threads: null
