"""The HTTP API, on a real server on localhost."""

import asyncio
import json
import runpy
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection

import httpx
import pytest
import uvicorn
from huggingface_hub import InferenceClient, constants
from synthetic import MARKERS, TEXTS

from modeling_polar import PolarError
from modeling_polar.pipeline_calls import Call
from polar_trainer.app import request_queue
from polar_trainer.app.http_api import MAX_BODY_BYTES, api_app
from polar_trainer.engine.scorers import load_scorer


class Spied:
    """A model that records its batches, and fails on the text `crash`."""

    def __init__(self, model):
        self.model, self.config, self.batches = model, model.config, []

    def predict(self, texts, *options):
        self.batches.append(texts)
        if "crash" in texts:
            raise RuntimeError("out of memory")
        return self.model.predict(texts, *options)


@pytest.fixture(scope="module")
def model(model_dir):
    return load_scorer(model_dir, "fp32", "cpu")


@pytest.fixture(scope="module")
def handler(model_dir):
    return runpy.run_path(str(model_dir / "handler.py"))["EndpointHandler"](model_dir)


@pytest.fixture(scope="module")
def served():
    """Starts an app, and gives a client of it."""
    with ExitStack() as stack:

        def served(app):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            server = uvicorn.Server(uvicorn.Config(app, log_config=None))
            (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            return stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=30))

        yield served


@pytest.fixture(scope="module")
def client(served, model):
    return served(api_app(model, "<b>tiny</b>"))


def rounded(answer):
    return [[(s["label"], pytest.approx(s["score"], abs=1e-4)) for s in row] for row in answer]


def pairs(response):
    return [[(s["label"], s["score"]) for s in row] for row in response.json()]


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize(
    "sent",
    [
        {"inputs": "vote the day"},
        {"inputs": []},
        {"inputs": ["", "vote the day \ud83d"], "parameters": None},
        {"inputs": {"text": "vote the day", "language": "hi"}},
        {"inputs": [TEXTS[0], {"text": TEXTS[1], "language": "amh"}], "parameters": {"top_k": 1}},
        {"inputs": TEXTS[:2], "parameters": {"language": ["eng", None], "only_predicted": True}},
        {"inputs": TEXTS, "parameters": {"language": "auto", "batch_size": 2, "truncation": True}},
    ],
    ids=lambda sent: ascii(sent)[:50],
)
def test_it_answers_as_the_saved_handler_does(client, handler, sent):
    assert pairs(client.post("/predict", content=json.dumps(sent))) == rounded(handler(sent))


def test_the_hubs_client_calls_it_with_a_key(served, model, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    url = f"{served(api_app(model, 'tiny', 'sesame')).base_url}/predict"
    [best] = InferenceClient(url, token="sesame").text_classification("vote the day", top_k=1)
    expected = model.predict(["vote the day"])[0]["scores"]["political"]
    assert (best.label, best.score) == ("political", pytest.approx(expected))


def test_info_describes_the_model(client, model):
    assert client.get("/health").json() == {"status": "ok"}
    info = client.get("/info").json()
    assert (info["labels"], info["languages"]) == (list(MARKERS), ["amh", "eng", "hin"])
    assert info["thresholds"]["hin"] == model.config.thresholds["hin"]


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"", 422, "not JSON"),
        (b"vote the day", 422, "not JSON"),
        (b'{"inputs": "caf\xe9"}', 422, "not JSON in UTF-8"),
        (b"[" * 100_000, 422, "not JSON"),
        (b'{"text": "a"}', 422, "needs inputs"),
        (b'{"inputs": ["a", null]}', 422, "input 2 must be a string"),
        (b'{"inputs": "a", "parameters": {"language": 3}}', 422, "A language is a code"),
        (b'{"inputs": "a", "parameters": {"only_predicted": "false"}}', 422, "true or false"),
        (b'{"inputs": "a", "parameters": {"\\ud83d": []}}', 422, "does not take"),
        (json.dumps({"inputs": ["a"] * 1001}), 413, "1,000 texts"),
        (json.dumps({"inputs": ["a", "a" * 250_001]}), 413, "Input 2 has 250,001 characters"),
        ([b" " * MAX_BODY_BYTES, b" "], 413, "12,000,000 bytes"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_request_is_told_the_cause(client, body, status, message):
    response = client.post("/predict", content=body)
    assert response.status_code == status
    assert message in response.json()["error"]


def status_before_the_body(client, length):
    connection = HTTPConnection("127.0.0.1", client.base_url.port, timeout=30)
    connection.request("POST", "/predict", headers={"Content-Length": str(length)})
    with connection.getresponse() as response:
        connection.close()
        return response.status


def test_a_stated_length_is_refused_unread(client):
    assert status_before_the_body(client, MAX_BODY_BYTES + 1) == 413


def test_waiting_requests_share_a_batch_and_a_full_queue_refuses_at_once(served, model, handler):
    client = served(app := api_app(spied := Spied(model), "tiny", max_queue=5))
    queue = app.state.queue

    def post(text):
        return client.post("/predict", json={"inputs": text})

    with ThreadPoolExecutor(6) as clients:
        with app.state.turn:
            answers = [clients.submit(post, TEXTS[0])]
            until(lambda: queue.is_busy and not queue.texts)
            answers += [clients.submit(post, text) for text in TEXTS[1:6]]
            until(lambda: queue.texts == 5)
            assert (post("a").status_code, post("a").headers["Retry-After"]) == (429, "1")
            assert status_before_the_body(client, 100) == 429
            assert client.get("/health").is_success
            assert spied.batches == []
        for text, answer in zip(TEXTS, answers, strict=False):
            assert pairs(answer.result()) == rounded(handler({"inputs": text}))
    assert [len(batch) for batch in spied.batches] == [1, 5]
    assert post(TEXTS).is_success


def outcomes(model, calls, abandoned=()):
    """Of calls that reach a queue at the same moment."""

    async def together():
        queue = request_queue.RequestQueue(model, threading.Lock(), 4000)
        waits = (
            queue.predictions(call, lambda call=call: asyncio.sleep(0, call in abandoned))
            for call in calls
        )
        return await asyncio.gather(*waits, return_exceptions=True)

    return asyncio.run(together())


def test_a_request_that_fails_spares_its_neighbours(client, served, model):
    calls = [Call([text], ["eng"], {}) for text in TEXTS[:5]]
    calls[1], calls[3] = Call(["crash"], [None], {}), Call(["a"], [3], {})
    got = outcomes(spied := Spied(model), calls)
    assert len(spied.batches[0]) == 5
    assert (type(got[1]), type(got[3])) == (RuntimeError, PolarError)
    for row in 0, 2, 4:
        expected = model.predict([TEXTS[row]], "eng")[0]["scores"]
        assert got[row][0]["scores"] == pytest.approx(expected, abs=1e-4)
    response = served(api_app(spied, "tiny")).post("/predict", json={"inputs": "crash"})
    assert (response.status_code, "memory" in response.text) == (500, False)


def test_a_long_request_goes_alone_and_an_abandoned_one_not_at_all(model, monkeypatch):
    monkeypatch.setattr(request_queue, "PATIENCE_SECONDS", 0)
    calls = [Call(["a"] * count, [None] * count, {}) for count in (1, 2, 4, 300, 8)]
    outcomes(spied := Spied(model), calls, abandoned=[calls[1]])
    assert [len(batch) for batch in spied.batches] == [5, 300, 8]


def test_the_key_guards_every_route_but_health(served, model, monkeypatch):
    monkeypatch.setenv("POLAR_API_KEY", "open sesame\n")
    (app := api_app(model, "tiny")).get("/added")(lambda: "a page's route")
    client = served(app)
    assert client.get("/health").is_success
    assert status_before_the_body(client, 100) == 401
    for path in "/info", "/docs", "/openapi.json", "/added":
        for wrong in "", "Bearer", "Bearer open", "open sesame", "Basic %", "Basic b3Blbg==":
            assert client.get(path, headers={"Authorization": wrong}).status_code == 401
        assert client.get(path, headers={"Authorization": "bearer open sesame"}).is_success
        assert client.get(path, auth=("anyone", "open sesame")).is_success
    assert client.get("/openapi.json", auth=("", "open sesame")).json()["security"]


@pytest.mark.parametrize("key", ["", " ", "clé"])
def test_an_unusable_key_does_not_open_the_server(model, key):
    with pytest.raises(PolarError, match="The API key is empty, or"):
        api_app(model, "tiny", key)


def test_the_reference_is_openapi_and_its_page_needs_only_this_server(client, browser):
    from fastapi.openapi.models import OpenAPI

    document = OpenAPI.model_validate(client.get("/openapi.json").json())
    assert (set(document.paths), document.security) == ({"/predict", "/info", "/health"}, None)
    page, fetched = browser.new_page(), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(f"{client.base_url}/docs")
    page.get_by_role("button", name="Send").first.click()
    page.get_by_text('"score":').wait_for()
    assert "<b>tiny</b>" in page.inner_text("body")
    assert fetched == [f"{client.base_url}/docs", f"{client.base_url}/predict"]
