# Any causal language model from the Hugging Face Hub or a folder.
_target_: entrolab.estimators.Transformer
model: openai-community/gpt2
model_revision: null  # A branch, tag or commit.
window: null  # Defaults to the model's context, at most 2048.
stride: null  # Defaults to half the window, or a quarter with protocol=memory.
protocol: strided  # strided, memory, hf_guide or lm_eval
split: auto
dtype: float32
trust_remote_code: false
shard: 0  # Which part of the job to do, from 0,
shards: 1  # of this many.
device: null  # Defaults to the best present: cuda, mps, cpu.
batch_size: null  # Windows at once. Defaults to what suits the device.
threads: null
