"""`corpus=samples`: text drawn from a causal model, to compare with real text."""

from pathlib import Path
from typing import Any

from entrolab.corpora import Corpus
from entrolab.corpora.text import Text
from entrolab.errors import EntrolabError, require_number, require_whole
from entrolab.estimator import Context

from .settings import ModelSettings

DOCUMENTS_AT_ONCE = 32


def samples(
    model: Any = "openai-community/gpt2",
    n_documents: int = 64,
    max_tokens: int = 256,
    temperature: float = 1.0,
    top_p: float = 1.0,
    seed: int = 0,
    tokenizer: Any = None,
) -> Corpus:
    """Each document starts from the start token, and stops at the end token or at `max_tokens`."""
    require_whole("corpus.n_documents", n_documents, 1, 10**6)
    require_whole("corpus.max_tokens", max_tokens, 1)
    require_number("corpus.temperature", temperature, 0.01, 100)
    require_number("corpus.top_p", top_p, 0.01, 1)
    require_whole("corpus.seed", seed, 0)
    settings = ModelSettings(model, tokenizer=tokenizer)
    options = {"temperature": float(temperature), "top_p": float(top_p), "top_k": 0}

    def draw() -> Text:
        from unittest.mock import patch

        import torch
        from transformers import GenerationConfig

        from .scoring.heads import evaluating

        context = Context()
        loaded = settings.load(context)
        if not hasattr(loaded.network, "generate"):
            raise EntrolabError("corpus=samples needs a transformers model, not a function.")
        end, spellings = loaded.subwords.tokenizer.eos_token_id, loaded.subwords.spellings
        # The model's own generation settings may hold penalties, which would change what it says.
        network = getattr(loaded.network, "get_base_model", lambda: loaded.network)()
        sampling = GenerationConfig(
            do_sample=True,
            max_new_tokens=min(max_tokens, loaded.context_length or max_tokens),
            eos_token_id=end,
            pad_token_id=end,
            suppress_tokens=list(range(len(spellings) - 1, loaded.head.n_logits)) or None,
            **options,
        )
        documents: list[bytes] = []
        truncated: list[bool] = []
        with (
            patch.object(network, "generation_config", sampling),
            evaluating(network),
            torch.random.fork_rng(),
            context.progress("Sampling", n_documents) as advance,
        ):
            torch.manual_seed(seed)
            while n := min(DOCUMENTS_AT_ONCE, n_documents - len(documents)):
                starts = torch.full((n, 1), loaded.start_token, device=loaded.device)
                drawn = loaded.network.generate(starts, attention_mask=torch.ones_like(starts))
                documents += [b"".join(spellings[i] for i in row[1:]) for row in drawn.tolist()]
                truncated += [end not in row[1:] for row in drawn.tolist()]
                advance(n)
        repaired = (document.decode(errors="replace").encode() for document in documents)
        return Text.of(repaired, {"truncated": truncated})

    return Corpus(f"samples of {Path(str(settings.model)).name}", {"all": draw})
