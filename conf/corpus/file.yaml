# Your own text: files, folders, archives and tables.
_target_: entrolab.corpora.files.file_corpus
path: null  # A file, folder or pattern, or - for standard input. Or give any of the next three.
train: null
valid: null
test: null
name: null  # Defaults to the file's name.
encoding: utf-8-sig  # null takes the bytes as they are.
keep_gutenberg_licence: false
documents: file  # A file or a row each. Or line, paragraph, or joined: all as one.
column: text  # Which column of a table holds the text, or a chat's messages.
prompt_column: null  # Which holds text that is given but not paid for.
format: null  # text, csv, tsv, jsonl or parquet. Defaults to what the suffix says.
