# Tables of n-grams and counts, such as Google Books n-grams.
_target_: entrolab.corpora.counts.counts_corpus
path: null  # A file, a folder or a pattern.
items: null  # words or letters: what the n-grams are made of.
column: null  # Of the items, by name or from 1, where the table has several that could be.
count_column: null
years: null  # [first,last], for Google's tables.
encoding: utf-8-sig
name: null
