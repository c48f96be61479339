# A model trained on the corpus's train split, and chosen on valid.
_target_: entrolab.estimators.TrainedTransformer
preset: cpu  # Or gpu. It gives each setting below that is null.
architecture: transformer  # Or lstm, with as many weights.
unit: subword  # Or byte.
model: null  # A pretrained model to fine-tune instead.
tokenizer: null  # For that model, in place of its own.
scoring: frozen  # Or dynamic, or mixture.
layers: null
width: null
vocabulary: null
window: null
batch: null  # Segments of half a window in each step.
tokens: null  # Trained on in all,
epochs: null  # but in at most this many passes.
learning_rate: null
seed: 0
split: auto
device: null
threads: null
