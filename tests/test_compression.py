import bz2
import gzip
import lzma
import math
import random
import zlib

import pyppmd
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from texts import corpus_of, estimates, prose

import entrolab
from entrolab.estimators import Compressor, MatchLength
from entrolab.estimators.compression import methods

TRAIN, TEST = prose(4000).encode(), prose(500, seed=1).encode()


def from_ppmd(file, primer, length):
    settings = methods.PPMD_ORDER, methods.PPMD_MEMORY_BYTES, pyppmd.PPMD8_RESTORE_METHOD_CUT_OFF
    stream = pyppmd.Ppmd8Encoder(*settings).encode(primer) + file
    return pyppmd.Ppmd8Decoder(*settings).decode(stream, len(primer) + length)[len(primer) :]


def from_xz(file, primer, length):
    if not primer:
        return lzma.decompress(file)
    filters = [{"id": lzma.FILTER_LZMA1, "preset": 9, "dict_size": 1 << 16}]
    known = lzma.compress(primer, lzma.FORMAT_RAW, filters=filters)
    stream = known[: len(known) - int.from_bytes(file[:3], "little")] + file[3:]
    return lzma.decompress(stream, lzma.FORMAT_RAW, filters=filters)[len(primer) :]


def from_gzip(file, primer, length):
    return zlib.decompressobj(-15, primer).decompress(file) if primer else gzip.decompress(file)


def from_zstd(file, primer, length):
    known = zstandard.ZstdCompressionDict(primer, zstandard.DICT_TYPE_RAWCONTENT)
    return zstandard.ZstdDecompressor(known if primer else None).decompress(file)


DECODERS = {"gzip": from_gzip, "xz": from_xz, "zstd": from_zstd, "ppmd": from_ppmd}
DECODERS["bzip2"] = lambda file, primer, length: bz2.decompress(file)[len(primer) :]


@pytest.mark.parametrize("primed", [False, True])
@pytest.mark.parametrize("method", DECODERS)
def test_the_size_is_that_of_a_file_which_restores_the_text(method, primed):
    primer = TRAIN * primed
    file = methods.METHODS[method].compress(TEST, primer)
    assert DECODERS[method](file, primer, len(TEST)) == TEST
    [row] = estimates(corpus_of(train=TRAIN, test=TEST), Compressor(method, primed))
    if primed and method == "bzip2":
        assert row.kind == "emulated"
    else:
        assert (row.bits, row.kind) == (8 * len(file), "held_out" if primed else "online")
        assert row.details["compression_factor"] == len(TEST) / len(file)
    if primed:
        assert row.bits < 0.9 * 8 * len(methods.METHODS[method].compress(TEST, b""))


@pytest.mark.parametrize("method", DECODERS)
def test_documents_are_compressed_apart_and_random_bytes_do_not_shrink(method):
    noise = random.Random(0).randbytes(3000)
    [once], [twice] = (estimates(corpus_of(test=[noise] * n), Compressor(method)) for n in (1, 2))
    assert twice.bits == 2 * once.bits > 2 * 8 * 3000


def test_ppmd_gives_the_reference_size(data):
    corpus = entrolab.load_corpus(data("samples/book1"), encoding=None)
    assert entrolab.estimate(corpus, Compressor(split="all")).bits_per_byte[0] == pytest.approx(
        2.1875, abs=1e-4
    )


def naive_match_rate(documents):
    joined, terms = "".join(documents) + "|", []
    for at in range(1, len(joined) - 1):
        n = 1
        while joined.find(joined[at : at + n]) < at:
            n += 1
        terms.append(math.log2(at + 1) / n)
    return sum(terms) / len(terms)


@given(st.lists(st.text("abé", min_size=2, max_size=40), min_size=1, max_size=3), st.integers(1, 3))
def test_match_lengths_equal_a_naive_search(documents, threads):
    [row] = estimates(corpus_of(all=documents), MatchLength(), threads)
    assert row.bits / row.n_units == pytest.approx(naive_match_rate(documents))


def test_match_lengths_of_one_long_run_by_arithmetic():
    n = 300_000
    [row] = estimates(corpus_of(all="a" * n), MatchLength())
    expected = sum(math.log2(i) / (n - i + 2) for i in range(2, n + 1)) / (n - 1)
    assert row.bits / n == pytest.approx(expected)
