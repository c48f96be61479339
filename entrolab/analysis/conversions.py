"""Conversions between measures, and between the units that they are counted in.

Every figure is the same total of bits over another denominator, so a conversion needs the sizes
of the one text that was measured.
"""

import math
from dataclasses import dataclass

from entrolab.errors import EntrolabError, require_choice

UNITS = ("byte", "char", "word", "token")
QUANTITIES = {
    **{f"bits_per_{unit}": ("bits", unit) for unit in UNITS},
    **{f"nats_per_{unit}": ("nats", unit) for unit in UNITS},
    **{f"{unit}_perplexity": ("perplexity", unit) for unit in UNITS},
    "compression_factor": ("compression_factor", "byte"),
}


@dataclass(frozen=True)
class Sizes:
    """The length of one text in each unit, where known."""

    n_bytes: float | None = None
    n_chars: float | None = None
    n_words: float | None = None
    n_tokens: float | None = None

    def of(self, unit: str) -> float:
        size = getattr(self, f"n_{unit}s")
        if size is None or not 0 < size < math.inf:
            raise EntrolabError(f"This conversion needs a positive number of {unit}s in the text.")
        return size


def perplexity(bits_per_unit: float) -> float:
    """Past float64's range it is infinite."""
    return math.exp2(bits_per_unit) if bits_per_unit < 1024 else math.inf


def _parse(quantity: str) -> tuple[str, str]:
    require_choice("quantity", quantity, QUANTITIES)
    return QUANTITIES[quantity]


def convert(value: float, source: str, target: str, sizes: Sizes | None = None) -> float:
    """Convert a figure, such as `word_perplexity`, to another, such as `bits_per_char`.

    The names are `bits_per_U`, `nats_per_U` and `U_perplexity` for U in byte, char, word and
    token, and `compression_factor`: the original size over the compressed size.
    """
    (measure, unit), (new_measure, new_unit) = _parse(source), _parse(target)
    least = {"perplexity": 1.0, "compression_factor": math.ulp(0)}.get(measure, 0.0)
    if not least <= value < math.inf:
        raise EntrolabError(f"{value} is not a possible {source}.")
    match measure:
        case "nats":
            bits = value / math.log(2)
        case "perplexity":
            bits = math.log2(value)
        case "compression_factor":
            bits = 8 / value
        case _:
            bits = value
    if new_unit != unit:
        sizes = sizes or Sizes()
        bits *= sizes.of(unit) / sizes.of(new_unit)
    match new_measure:
        case "nats":
            return bits * math.log(2)
        case "perplexity":
            return perplexity(bits)
        case "compression_factor":
            return 8 / bits if bits else math.inf
        case _:
            return bits
