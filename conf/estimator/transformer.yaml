# Any causal language model from the Hugging Face Hub, a folder, a GGUF file or a server.
_target_: entrolab.estimators.Transformer
model: openai-community/gpt2
model_revision: null  # A branch, tag or commit.
tokenizer: null  # A Hub name, a folder, a file or bytes. Defaults to the model's own.
window: null  # Defaults to the model's context, at most 2048.
stride: null  # Defaults to half the window, or a quarter with protocol=memory.
protocol: strided  # strided, memory, hf_guide, lm_eval or llama_cpp
reference: null  # A second model. Adds the KL divergence from it.
reference_dtype: null
endpoint: null  # An OpenAI-compatible server that runs the model, such as http://localhost:8000/v1.
api_key: null
split: auto
dtype: null  # float32 by default; or bfloat16, float16.
trust_remote_code: false
shard: 0  # Which part of the job to do, from 0,
shards: 1  # of this many.
device: null  # Defaults to the best present: cuda, mps, cpu.
device_map: null  # auto spreads a large model over the GPUs and the machine's memory.
batch_size: null  # Windows at once. Defaults to what suits the device.
threads: null
