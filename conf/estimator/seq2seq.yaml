# The perplexity of each document given its source, under a model such as T5. Not a bound.
_target_: entrolab.estimators.Seq2Seq
model: google-t5/t5-small
model_revision: null  # A branch, tag or commit.
tokenizer: null  # A Hub name, a folder, a file or bytes. Defaults to the model's own.
window: null  # Defaults to the model's context, at most 2048.
source_column: source  # The corpus's column that holds each document's source.
prefix: null  # Put before each source, as in 'translate English to German: '.
split: auto
dtype: null  # float32 by default; or bfloat16, float16.
trust_remote_code: false
device: null  # Defaults to the best present: cuda, mps, cpu.
device_map: null  # auto spreads a large model over the GPUs and the machine's memory.
batch_size: null  # Windows at once. Defaults to what suits the device.
threads: null
