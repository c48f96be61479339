"""The settings that the n-gram estimators have in common. Cheap to import."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from entrolab.corpora import Corpus
from entrolab.corpora.text import Text
from entrolab.errors import require_choice, require_whole
from entrolab.estimator import Context, Identity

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
    """Return one order or several, in rising order."""
    listed = orders if isinstance(orders, Sequence) and not isinstance(orders, str) else [orders]
    for order in listed or [orders]:
        require_whole("Each of estimator.orders", order, 1, MAX_ORDER)
    return tuple(sorted({int(order) for order in listed}))


def ngram_identity(
    name: str, unit: str, tokenizer: str, learns_from: tuple[str, ...] = (), revision: int = 1
) -> Identity:
    """Counting again is quicker than reading spans, so the store keeps none."""
    if unit != "subword":
        return Identity(name, revision, learns_from, keeps_spans=False)
    source = locate(tokenizer)
    fingerprints = {"tokenizer": source.fingerprint}
    locations = {} if source.commit else {"tokenizer": source.path}
    return Identity(
        name, revision, learns_from, fingerprints, locations=locations, keeps_spans=False
    )


def read_units(
    corpus: Corpus,
    splits: Sequence[str],
    unit: str,
    tokenizer: str,
    context: Context,
    sentences: bool = False,
    texts: Sequence[Text] = (),
) -> "Units":
    """Return the units of the splits, or of other `texts` that hold the same documents."""
    from ..subwords import Subwords
    from .symbols import units

    texts = texts or [corpus.split(name) for name in splits]
    if unit == "word":
        corpus.require_words(splits[0])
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
    """Return the column that lists the n-gram lengths whose discounts could not be estimated."""
    return {"discount_fallbacks": ",".join(map(str, lengths))}
