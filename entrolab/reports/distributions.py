"""Two texts' word distributions, side by side."""

import numpy as np
from matplotlib.figure import Figure

from entrolab.analysis.word_statistics import Pool
from entrolab.arrays import Mask
from entrolab.reports.escaping import plot_label

N_WORDS_SHOWN = 15
N_POINTS = 400


def distributions(pool: Pool, is_first: Mask, names: tuple[str, str]) -> Figure:
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    ranks, growth, unigrams, lengths, stops, key = figure.subplots(2, 3).flat
    places = np.arange(min(N_WORDS_SHOWN, len(pool.words)))
    sides = zip((is_first, ~is_first), pool.unigrams(is_first), names, strict=True)
    for i, (side, shares, name) in enumerate(sides):
        falling = np.sort(shares[shares > 0])[::-1]
        at = np.unique(np.geomspace(1, len(falling), N_POINTS).astype(int))
        ranks.loglog(at, falling[at - 1])
        growth.plot(pool.sizes, pool.type_counts(side))
        unigrams.barh(places + 0.4 * i - 0.2, shares[places], 0.4)
        for axes, values in ((lengths, pool.lengths), (stops, pool.stop_shares)):
            levels = np.linspace(0, 1, N_POINTS)
            axes.plot(np.quantile(values[side], levels, method="inverted_cdf"), levels)
        key.plot([], [], label=plot_label(f" {name}"))
    ranks.set(title="Rank-frequency", xlabel="Rank", ylabel="Share of words")
    growth.set(title="Type-token growth", xlabel="Words into a document", ylabel="Distinct words")
    unigrams.set(title="Commonest words", xlabel="Share of words", ylim=(len(places), -1))
    unigrams.set_yticks(places, [plot_label(pool.words[place]) for place in places])
    below = "Share of documents up to this"
    lengths.set(title="Length", xlabel="Words in a document", xscale="log", ylabel=below)
    stops.set(title="Stop words", xlabel="Share of a document's words", ylabel=below)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    key.legend(loc="center", frameon=False)
    key.set_axis_off()
    return figure
