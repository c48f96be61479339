"""The estimators. Importing them loads neither numba nor torch; running them does."""

from .compression.compressor import Compressor
from .compression.context_mixing.estimator import ContextMixing
from .compression.match_length import MatchLength
from .games.gambling import Gambling
from .games.guessing import Guessing
from .neural.adaptive.dynamic import Dynamic
from .neural.adaptive.mixture import Mixture
from .neural.masked import Masked
from .neural.seq2seq import Seq2Seq
from .neural.training.trained_transformer import TrainedTransformer
from .neural.transformer import Transformer
from .ngram.kenlm import KenLM
from .ngram.kneser_ney import KneserNey
from .ngram.shannon import Shannon
from .ngram.shannon_word import ShannonWord

__all__ = [
    "Compressor",
    "ContextMixing",
    "Dynamic",
    "Gambling",
    "Guessing",
    "KenLM",
    "KneserNey",
    "Masked",
    "MatchLength",
    "Mixture",
    "Seq2Seq",
    "Shannon",
    "ShannonWord",
    "TrainedTransformer",
    "Transformer",
]
