"""One pass of a loaded model over a text, under each protocol, and the row that it makes."""

import hashlib
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from entrolab.arrays import Floats, Ints, Mask
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError
from entrolab.estimator import Context, Estimate, Spans

from ...subwords import Tokens
from ..loading.model import LanguageModel
from ..loading.server import Server
from ..settings import ModelSettings
from . import windows
from .batches import score_chains, score_windows
from .chats import encode_chats
from .reference import Reference, distances, span_columns
from .windows import Window

T = TypeVar("T")
Chains = list[list[Window]]


def token_spans(
    text: Text, tokens: Tokens, bits: Floats, side_bits: Floats, columns: dict[str, Floats]
) -> Spans:
    """A chat's text holds none of what is only given, so those tokens have no spans."""
    kept = tokens.is_paid if text.is_chat else slice(None)
    further = {name: values[kept] for name, values in columns.items()}
    return Spans(text, tokens.ends[kept], bits[kept], side_bits[kept], further)


@dataclass(frozen=True)
class Scorer:
    settings: ModelSettings
    model: LanguageModel | Server
    window: int
    stride: int
    context: Context
    protocol: str = "strided"
    shard: int = 0
    shards: int = 1
    reference: Reference | None = None

    def tokenized(self, text: Text) -> tuple["Scorer", Tokens]:
        """Return a scorer with the right start token for this text, and the text's tokens."""
        if not text.is_chat:
            return self, self.model.subwords.encode(text)
        tokens, first = encode_chats(self.model.subwords, text, self.model.start_token)
        return replace(self, model=replace(self.model, chat_start_token=first)), tokens

    def code_length(self, text: Text) -> Estimate:
        scorer, tokens = self.tokenized(text)
        chains = scorer.all_chains(tokens)
        if self.protocol != "memory":  # Each window stands alone, so those of prompts can go.
            chains = [
                [w for w in chain if tokens.is_paid[w.first : w.end].any()] for chain in chains
            ]
        return scorer.row(text, tokens, scorer.score(tokens.ids, chains))

    def row(self, text: Text, tokens: Tokens, scores: Floats) -> Estimate:
        scores[~tokens.is_paid] = np.nan
        bits = self._own_bits(scores)
        own = ~np.isnan(bits) if self.shards > 1 else tokens.is_paid
        side_bits = tokens.side_bits * own
        columns = span_columns(scores) if self.reference else {}
        spans = token_spans(text, tokens, np.where(own, bits + side_bits, 0.0), side_bits, columns)
        plan = [window for chain in self.all_chains(tokens) for window in chain]
        start_token = self.model.subwords.name(self.model.start_token)
        described = self._described(plan, scores, tokens.is_paid, start_token=start_token)
        return Estimate("pretrained", "subword", int(own.sum()), spans, **described)

    def emulated(self, text: Text) -> Estimate:
        """These tools take the tokenizer's output as it comes, with any special tokens it adds."""
        if text.is_chat or text.prompt_ends is not None:
            raise EntrolabError(f"protocol={self.protocol} knows no prompts. Use protocol=strided.")
        documents = [document.decode(errors="replace") for document in text.documents()]
        tokenizer, protocol = self.model.subwords.tokenizer, self.protocol
        options = {"verbose": False, "split_special_tokens": protocol == "llama_cpp"}
        encoded = tokenizer(documents, **options)["input_ids"]
        ids = np.concatenate([np.array(part, np.int64) for part in encoded])
        edges = pairwise(np.cumsum([0, *map(len, encoded)]).tolist())
        if protocol == "llama_cpp":
            has_bos = tokenizer.encode("")[:1] == [self.model.start_token]
            plan = [
                w for document in edges for w in windows.llama_cpp(*document, self.window, has_bos)
            ]
        else:
            cut = windows.hf_guide if protocol == "hf_guide" else windows.lm_eval
            plan = [w for document in edges for w in cut(*document, self.window, self.stride)]
        weigh = windows.hf_guide_weight if protocol == "hf_guide" else lambda w: w.n_targets
        if not sum(map(weigh, plan)):
            raise EntrolabError(f"The text is too short for protocol={protocol} to score any.")
        scores, own = self.score(ids, [plan]), self._own_share(plan)
        bits = self._own_bits(scores)
        total = sum((float(bits[w.first : w.end].mean()) * weigh(w) for w in own), 0.0)
        n_units = sum(map(weigh, own))
        described = self._described(plan, scores, np.ones(len(ids), np.bool_))
        described["is_partial"] = protocol == "llama_cpp"
        return Estimate("emulated", "subword", n_units, None, total, **described)

    def all_chains(self, tokens: Tokens) -> Chains:
        return [chain for edges in pairwise(tokens.edges.tolist()) for chain in self.chains(*edges)]

    def chains(self, begin: int, stop: int) -> Chains:
        return windows.chains(begin, stop, self.window, self.stride)

    def score(self, ids: Ints, chains: Chains) -> Floats:
        """Return each token's bits, with NaN for the tokens of other shards."""
        model, batch_size = self.model, self.settings.batch_size
        plan = self._own_share([window for chain in chains for window in chain])
        if isinstance(model, Server):
            return model.score(ids, plan, batch_size, self.context)
        model.require_known(ids)
        if self.protocol == "memory":
            return score_chains(model, ids, self._own_share(chains), self.context)
        if self.reference is not None:
            self.reference.model.require_known(np.append(ids, model.start_token))
            inputs = hashlib.sha256(np.append(plan, model.start_token).tobytes() + ids.tobytes())
            model = replace(
                model, comparison=self.reference.comparison(inputs.hexdigest(), len(ids))
            )
        return score_windows(model, ids, plan, batch_size, self.context)

    @property
    def local_model(self) -> LanguageModel:
        assert isinstance(self.model, LanguageModel)
        return self.model

    def _own_bits(self, scores: Floats) -> Floats:
        return scores[:, 0] if self.reference else scores

    def _own_share(self, work: list[T]) -> list[T]:
        shard, shards = self.shard, self.shards
        return work[len(work) * shard // shards : len(work) * (shard + 1) // shards]

    def _described(
        self, plan: list[Window], scores: Floats, is_paid: Mask, **details: Any
    ) -> dict[str, Any]:
        bits = self._own_bits(scores)
        lengths = np.full(len(bits), -1)
        for w in plan:
            lengths[w.first : w.end] = np.arange(w.first - w.start, w.end - w.start)
        own = ~np.isnan(bits)
        # Two bins for each doubling of the context.
        bins = np.searchsorted(2 ** (np.arange(128) / 2), lengths[own], side="right")
        n_bins = int(2 * np.log2(self.window)) + 2
        sums = [np.bincount(bins, w, n_bins) for w in (np.ones(len(bins)), lengths[own], bits[own])]
        details |= {
            "window": self.window,
            "stride": self.stride,
            "device": self.model.device_name,
            "shortcuts": " ".join(self.model.fast_paths),
            **(distances(scores) if self.reference else {}),
        }
        return {
            "model": str(self.settings.model),
            "details": details,
            "by_context": np.column_stack(sums),
            "context_units": float(lengths[(lengths >= 0) & is_paid].mean()),
        }
