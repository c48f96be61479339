"""A model behind an OpenAI-compatible server, which scores the token ids that it is sent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import requests
from urllib3.util import Retry

from entrolab.arrays import Floats, Ints
from entrolab.errors import EntrolabError
from entrolab.estimator import Context
from entrolab.runtime.digests import digest

from ...subwords import Subwords
from ..scoring.batches import is_unscored
from ..scoring.windows import Window
from ..scoring.workers import interruptibly, run_on_threads

REQUESTS_AT_ONCE = 8
RETRIES = Retry(
    total=8,
    connect=2,
    allowed_methods=None,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    backoff_factor=0.5,
    raise_on_status=False,
)
TIMEOUT_SECONDS = (10, 600)  # To connect, and then for a window that waits in a queue.
PROBE = "Entropy is measured in bits: 1948, 27 symbols."


@dataclass(frozen=True, eq=False)
class Server:
    endpoint: str
    name: str
    subwords: Subwords
    api_key: str | None = field(repr=False)
    chat_start_token: int | None = None

    device_name = "server"
    fast_paths = ()

    @cached_property
    def context_length(self) -> int | None:
        """A request holds a window's inputs, its last target, and room for one more token."""
        listed = self._request("models").get("data") or []
        own: dict[str, Any] = next((entry for entry in listed if entry.get("id") == self.name), {})
        return own["max_model_len"] - 2 if isinstance(own.get("max_model_len"), int) else None

    @cached_property
    def start_token(self) -> int:
        if self.chat_start_token is not None:
            return self.chat_start_token
        return self.subwords.start_token(len(self.subwords.names))

    def fingerprint(self) -> str:
        """Return its scores on a probe, since a server may hold other weights under one name."""
        ids = self.subwords.tokenizer.encode(PROBE, add_special_tokens=False)
        ids = ids[: self.context_length]
        bits, echo = self._echo([self.start_token, *ids])
        sent = b"".join(self.subwords.spellings[i] for i in ids).decode()
        if "".join(sent.split()) not in "".join(echo.split()):
            raise EntrolabError(
                f"The server reads this tokenizer's ids as other text ({echo!r:.60}). "
                "Set estimator.tokenizer to that of the model that it serves."
            )
        return digest(bits.round(3).tolist())

    def score(
        self, ids: Ints, plan: Sequence[Window], n_at_once: int | None, context: Context
    ) -> Floats:
        """Return the bits of each token, or NaN where no window scores it."""
        bits = context.checkpoint.resume((len(ids),))
        left = [window for window in plan if is_unscored(window, bits)]

        def work(window: Window) -> None:
            prompt = [self.start_token] * window.has_start_token + ids[
                window.start : window.end
            ].tolist()
            bits[window.first : window.end] = self._echo(prompt)[0][-window.n_targets :]
            context.checkpoint.save(bits)
            advance(1)

        with context.progress("Scoring", len(left)) as advance:
            run_on_threads(work, left, n_at_once or REQUESTS_AT_ONCE)
        return bits

    def _echo(self, prompt: list[int]) -> tuple[Floats, str]:
        """Return the bits of each token after the first, and the text that the server read."""
        body = {"model": self.name, "prompt": prompt, "echo": True, "logprobs": 1}
        reply = self._request("completions", body | {"max_tokens": 1, "temperature": 1})
        try:
            [choice] = reply["choices"]
            scores = choice["logprobs"]["token_logprobs"]
            logs = np.array(scores[1 : len(prompt)], np.float64)
            is_whole = len(scores) - len(prompt) in (0, 1) and scores[0] is None
        except (LookupError, TypeError, ValueError):
            is_whole = False
        # vLLM writes a probability of zero as −9999.
        if not is_whole or not ((logs > -9999) & (logs < 1e-3)).all():
            raise EntrolabError(
                f"{self.endpoint} does not give the log-probability of each token of a prompt. "
                "It has to take token ids with echo and logprobs, as vLLM does."
            )
        return np.maximum(-logs, 0) / math.log(2), str(choice.get("text"))

    def _request(self, route: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        address = urlsplit(self.endpoint)
        url = address._replace(path=f"{address.path.rstrip('/') or '/v1'}/{route}").geturl()
        headers = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}

        def send() -> requests.Response:
            with requests.Session() as session:
                session.mount(
                    f"{address.scheme}://", requests.adapters.HTTPAdapter(max_retries=RETRIES)
                )
                method = "POST" if body else "GET"
                return session.request(
                    method, url, json=body, headers=headers, timeout=TIMEOUT_SECONDS
                )

        try:
            response = interruptibly(send)
            if response.ok and isinstance(reply := response.json(), dict):
                return reply
        except requests.JSONDecodeError:
            pass
        except (requests.RequestException, ValueError) as error:  # Its text may hold the key.
            raise EntrolabError(f"Cannot reach {self.endpoint} ({type(error).__name__}).") from None
        if route == "models" and response.status_code == requests.codes.not_found:
            return {}
        said = " ".join(response.text.replace(self.api_key or "\0", "…").split())[:300]
        remedy = " Set estimator.api_key." if response.status_code in (401, 403) else ""
        raise EntrolabError(f"{self.endpoint} answered {response.status_code}: {said}{remedy}")
