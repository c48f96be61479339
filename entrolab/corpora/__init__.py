"""Texts, alphabets and splits, and the readers of their containers."""

from entrolab.corpora.corpus import Corpus
from entrolab.corpora.counts import CountTable

__all__ = ["Corpus", "CountTable"]
