"""The settings that the n-gram estimators have in common. Cheap to import."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from entrolab.context import Context
from entrolab.corpora import Corpus
from entrolab.errors import require_choice, require_whole

from ..hub import locate
from .limits import require_countable

if TYPE_CHECKING:
    from .symbols.units import Units

UNITS = ("byte", "char", "word", "subword")
DEFAULT_TOKENIZER = "openai-community/gpt2"
MAX_ORDER = 10_000


def require_unit(unit: object) -> None:
    require_choice("estimator.unit", unit, UNITS)


def checked_orders(orders: Any) -> tuple[int, ...]:
    """One order or several, in rising order."""
    listed = orders if isinstance(orders, Sequence) and not isinstance(orders, str) else [orders]
    for order in listed or [orders]:
        require_whole("Each of estimator.orders", order, 1, MAX_ORDER)
    return tuple(sorted({int(order) for order in listed}))


def tokenizer_fingerprint(unit: str, tokenizer: str) -> dict[str, str]:
    return {"tokenizer": locate(tokenizer).fingerprint} if unit == "subword" else {}


def read_units(
    corpus: Corpus,
    splits: Sequence[str],
    unit: str,
    tokenizer: str,
    context: Context,
    sentences: bool = False,
) -> "Units":
    from ..subwords import Subwords
    from .symbols import units

    texts = [corpus.split(name) for name in splits]
    if unit == "word":
        corpus.require_words(splits[-1])
    with context.progress("Reading symbols", None):
        if unit == "byte":
            found = units.byte_units(texts, corpus.alphabet.symbols or bytes(range(256)), context)
        elif unit == "char":
            found = units.char_units(texts, corpus.alphabet.symbols, context)
        elif unit == "subword":
            found = units.subword_units(texts, Subwords.load(locate(tokenizer), context))
        elif sentences:
            found = units.sentence_units(texts, context)
        else:
            found = units.word_units(texts, corpus.line_end_is_word, context)
    require_countable(len(found.symbols))
    return found


def fallback_details(lengths: Sequence[int]) -> dict[str, object]:
    """The column that lists the n-gram lengths whose discounts could not be estimated."""
    return {"discount_fallbacks": ",".join(map(str, lengths))}
