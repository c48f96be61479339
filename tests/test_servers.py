"""A model behind an endpoint, and the Hub, each played by a server on the loopback interface."""

import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import huggingface_hub
import naive
import pytest
import tiny_models
import torch
from texts import corpus_of, estimates, prose
from tiny_models import END

import entrolab
from entrolab import EntrolabError
from entrolab.estimators import Transformer, hub
from entrolab.estimators.neural.loading import server

TEXT = prose(12).encode()
CORPUS = corpus_of(test=TEXT)
KEY = "sk-a1b2c3d4e5"
COMMIT = "c0ffee" + "0" * 34


@pytest.fixture
def serve():
    """Starts a server whose `answer(request, body)` gives a status, a body and any headers."""
    started = []

    def start(answer):
        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, content, *headers = answer(self, body and json.loads(body))
                content = content if isinstance(content, bytes) else json.dumps(content).encode()
                self.send_response(status)
                for header in [("Content-Length", len(content)), *headers]:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(content * (self.command != "HEAD"))

            do_GET = do_HEAD = do_POST = respond

            def log_message(self, *_):
                pass

        started.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=started[-1].serve_forever, args=(0.01,)).start()
        return f"http://127.0.0.1:{started[-1].server_port}"

    yield start
    for one in started:
        one.shutdown()
        one.server_close()


class Completions:
    def __init__(self, folder):
        self.network, self.prompts, self.failures = tiny_models.load(folder), [], {}

    def __call__(self, request, body):
        if request.headers["Authorization"] != f"Bearer {KEY}":
            return 401, {"error": f"Bad key: {request.headers['Authorization']}"}
        if request.path == "/v1/models":
            return 200, {"data": [{"id": "served", "max_model_len": 18}]}
        self.prompts.append(ids := body["prompt"])
        if status := self.failures.pop(len(self.prompts), None):
            return status, {"error": "Not now."}
        assert (request.path, body["model"], body["echo"]) == ("/v1/completions", "served", True)
        assert len(ids) + body["max_tokens"] <= 18
        logs = self.network(torch.tensor([ids[:-1]])).logits[0].log_softmax(1)
        scores = [None, *logs[range(len(logs)), ids[1:]].tolist(), -1.0]
        text = bytes(i for i in ids if i != END).decode(errors="replace")
        return 200, {"choices": [{"text": text, "logprobs": {"token_logprobs": scores}}]}


@pytest.fixture
def served(serve, tiny_model, monkeypatch):
    monkeypatch.setattr(server, "RETRIES", server.RETRIES.new(backoff_factor=0))
    completions = Completions(tiny_model)
    return completions, {"endpoint": serve(completions), "tokenizer": tiny_model, "api_key": KEY}


@pytest.mark.parametrize("protocol", ["strided", "lm_eval", "llama_cpp"])
def test_a_server_gives_the_local_number_after_retries(served, tiny_model, protocol):
    completions, settings = served
    completions.failures = {1: 429, 2: 503}
    [found] = estimates(CORPUS, Transformer("served", protocol=protocol, batch_size=1, **settings))
    [local] = estimates(CORPUS, Transformer(tiny_model, protocol=protocol))
    assert (found.bits, found.details["window"]) == (pytest.approx(local.bits), 16)
    assert not completions.failures


def test_several_windows_are_under_way_at_once(serve, served):
    completions, settings = served
    together = threading.Barrier(3, timeout=30)

    def answer(request, body):
        if body:
            together.wait()
        return completions(request, body)

    estimator = Transformer("served", batch_size=3, **settings | {"endpoint": serve(answer)})
    expected = naive.transformer_bits(completions.network, TEXT[:32], END, 16, 8)
    [found] = estimates(corpus_of(test=TEXT[:32]), estimator)
    assert found.spans.bits == pytest.approx(expected, abs=1e-4)


def test_a_failed_job_resumes_and_other_weights_get_their_own_row(served, tmp_path, monkeypatch):
    monkeypatch.setattr("entrolab.runtime.checkpoints.WORK_PER_SAVE", 0)
    completions, settings = served
    estimator = Transformer("served", batch_size=1, **settings)
    expected, n_requests = entrolab.estimate(CORPUS, estimator).bits[0], len(completions.prompts)
    completions.failures = {n_requests + 5: 400}
    with pytest.raises(EntrolabError, match=r"answered 400.*Not now"):
        entrolab.estimate(CORPUS, estimator, tmp_path)
    assert entrolab.estimate(CORPUS, estimator, tmp_path).bits[0] == expected
    assert len(completions.prompts) == 2 * n_requests + 2  # The failure, and another probe.
    completions.network.transformer.ln_f.weight.data *= 1.1
    assert entrolab.estimate(CORPUS, estimator, tmp_path).bits[0] != expected


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"text": "a", "logprobs": None}, "each token of a prompt"),
        ({"text": "a", "logprobs": {"token_logprobs": [-1.0]}}, "each token of a prompt"),
        ({"text": "a", "logprobs": {"content": [{"logprob": -1.0}]}}, "each token of a prompt"),
        ({"text": "other", "logprobs": {"token_logprobs": [None] + [-1.0] * 16}}, "other text"),
    ],
)
def test_a_server_that_cannot_score_is_named(serve, served, choice, message):
    completions, settings = served
    endpoint = serve(lambda r, body: (200, {"choices": [choice]}) if body else completions(r, body))
    with pytest.raises(EntrolabError, match=message):
        entrolab.estimate(CORPUS, Transformer("served", **settings | {"endpoint": endpoint}))


@pytest.mark.parametrize("key", [KEY, KEY + "wrong", KEY + "\n"])
def test_the_key_is_in_no_record_or_message(run, served, key):
    Path("a.txt").write_bytes(TEXT)
    words = [f"estimator.{name}={value}" for name, value in served[1].items() if name != "api_key"]
    words += ["estimator.model=served", f"estimator.api_key='{key}'"]
    status, *output = run("corpus=file", "corpus.test=a.txt", "estimator=transformer", *words)
    assert (status == 0) == (key == KEY)
    written = [file.read_bytes() for file in Path().rglob("*") if file.is_file()]
    assert len(written) > 1
    assert not any(KEY.encode() in text for text in [*written, *map(str.encode, output)])


class Hub:
    """Serves each folder as a repository."""

    def __init__(self, folders):
        self.folders, self.requests, self.n_limited = folders, [], 0

    def __call__(self, request, _):
        self.requests.append(path := urlsplit(request.path).path)
        if self.n_limited and "/resolve/" in path:
            self.n_limited -= 1
            return 429, {}
        commit, parts = ("X-Repo-Commit", COMMIT), path.strip("/").split("/")
        if parts[0] == "api":
            folder = self.folders.get("/".join(parts[2:4]))
            files = os.listdir(folder) if folder and parts[-1] == COMMIT else []  # noqa: PTH208
            listed = [{"type": "file", "path": name, "size": 1, "oid": name} for name in files]
            return 200, listed if "tree" in parts else {"id": "a/b", "sha": COMMIT}
        if not (folder := self.folders.get("/".join(parts[:2]))):
            return 404, {}, ("X-Error-Code", "RepoNotFound")
        if not (file := Path(folder, *parts[4:])).exists():
            return 404, {}, ("X-Error-Code", "EntryNotFound"), commit
        return 200, file.read_bytes(), commit, ("ETag", hashlib.sha1(file.read_bytes()).hexdigest())


@pytest.fixture
def own_hub(serve, tmp_path, monkeypatch):
    base = tiny_models.save(tmp_path / "base", "llama")
    adapted = tiny_models.with_lora(tiny_models.load(base))
    adapted.peft_config["default"].base_model_name_or_path = "lab/base"
    adapted.save_pretrained(tmp_path / "lora", save_embedding_layers=False)
    (tmp_path / "gguf").mkdir()
    tiny_models.save_gguf(tmp_path / "gguf/f32.gguf", tiny_models.load(base), "F32")
    played = Hub({f"lab/{name}": tmp_path / name for name in ("base", "lora", "gguf")})
    played.networks = {"lab/lora": adapted}
    address, constants = serve(played), huggingface_hub.constants
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", address)
    monkeypatch.setattr("transformers.utils.hub._hf_api", None)  # It would keep its address.
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(hub, "RETRY_SECONDS", (0, 0))
    return played


@pytest.mark.parametrize("name", ["lab/base", "lab/lora", "lab/gguf/f32.gguf"])
def test_a_rate_limit_is_retried_and_a_cached_model_makes_no_request(own_hub, name):
    network = own_hub.networks.get(name) or tiny_models.load(own_hub.folders["lab/base"])
    expected = pytest.approx(sum(naive.transformer_bits(network, TEXT, END, 16, 8)))
    own_hub.n_limited = 2
    assert entrolab.estimate(CORPUS, Transformer(name)).bits[0] == expected
    own_hub.requests.clear()
    assert entrolab.estimate(CORPUS, Transformer(name)).bits[0] == expected
    assert own_hub.requests == []


def test_a_lasting_rate_limit_is_not_taken_for_a_wrong_name(own_hub):
    with pytest.raises(EntrolabError, match="Check the name"):
        entrolab.estimate(CORPUS, Transformer("lab/absent"))
    with pytest.raises(EntrolabError, match=r"owner/repository/file\.gguf"):
        entrolab.estimate(CORPUS, Transformer("lab/gguf"))
    own_hub.n_limited = 3
    with pytest.raises(EntrolabError, match="limiting requests"):
        entrolab.estimate(CORPUS, Transformer("lab/base"))
