# A data set from the Hugging Face Hub or a folder. Needs the extra `datasets`.
_target_: entrolab.corpora.huggingface.huggingface_corpus
path: null
subset: null
revision: null
column: text
prompt_column: null
documents: file  # A row each. Or line, paragraph, or joined: all as one.
train: null  # The data set's own names for its splits, where they are not the usual ones.
valid: null
test: null
name: null
