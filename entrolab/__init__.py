"""How many bits does this text cost, by this method?"""

from entrolab.analysis.comparison import Difference, compare
from entrolab.analysis.conversions import Sizes, convert
from entrolab.analysis.extrapolation import extrapolate
from entrolab.analysis.measures import intervals
from entrolab.analysis.surprisal import breakdown, memorised, surprisal
from entrolab.corpora import Corpus
from entrolab.corpora.loading import load_corpus
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError
from entrolab.estimator import Context, Estimate, Estimator, Identity, Spans
from entrolab.reports.formats import report
from entrolab.reports.tendencies import tendencies
from entrolab.results import estimate, load_results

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
    "intervals",
    "load_corpus",
    "load_results",
    "memorised",
    "report",
    "surprisal",
    "tendencies",
]
