"""How many bits does this text cost, by this method?"""

from entrolab.analysis.comparison import Difference, compare
from entrolab.analysis.conversions import Sizes, convert
from entrolab.analysis.extrapolation import extrapolate
from entrolab.analysis.surprisal import breakdown, memorised, surprisal
from entrolab.analysis.tendencies import tendencies
from entrolab.context import Context
from entrolab.corpora import Corpus, load_corpus
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError
from entrolab.estimates import Estimate, Spans
from entrolab.estimator import Estimator, Identity
from entrolab.frame import load_results
from entrolab.jobs import estimate
from entrolab.reports.formats import report

__all__ = [
    "Context",
    "Corpus",
    "Difference",
    "EntrolabError",
    "Estimate",
    "Estimator",
    "Identity",
    "Sizes",
    "Spans",
    "Text",
    "breakdown",
    "compare",
    "convert",
    "estimate",
    "extrapolate",
    "load_corpus",
    "load_results",
    "memorised",
    "report",
    "surprisal",
    "tendencies",
]
