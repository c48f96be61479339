# A causal model that learns from each segment after scoring it.
_target_: entrolab.estimators.Dynamic
model: openai-community/gpt2
model_revision: null  # A branch, tag or commit.
tokenizer: null  # A Hub name, a folder, a file or bytes. Defaults to the model's own.
window: null  # Defaults to the model's context, at most 2048.
stride: null  # Defaults to half the window.
segment: 128  # Tokens between gradient steps.
learning_rate: 0.0002  # Relative to each tensor's size. 0 keeps the model frozen.
split: auto
dtype: null  # float32 by default; or bfloat16, float16.
trust_remote_code: false
device: null  # Defaults to the best present: cuda, mps, cpu.
device_map: null  # auto spreads a large model over the GPUs and the machine's memory.
batch_size: null  # Windows at once. Defaults to what suits the device.
threads: null
