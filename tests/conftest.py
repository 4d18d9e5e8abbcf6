"""Tiny local encoders, and models trained on them. No test reaches the network."""

import os
import shutil
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_MODULES_CACHE"] = tempfile.mkdtemp()

import socket
import threading
from contextlib import contextmanager

import pytest
import torch
from huggingface_hub import HfApi, constants
from hypothesis import settings
from stand_in_hub import TOKEN, Hub
from synthetic import WORDS, posts, write_csv
from transformers import BertConfig, BertModel, BertTokenizer

from polar_trainer import train
from polar_trainer.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
# The models are so small that a second thread only adds waiting.
torch.set_num_threads(1)


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POLAR_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hf")))
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    BertTokenizer(vocab={word: i for i, word in enumerate(vocabulary)}).save_pretrained(folder)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=64,
    )
    encoder = BertModel(config)
    encoder.embeddings.word_embeddings.weight.data *= 10  # words outweigh positions, as if trained
    encoder.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A split folder, with a language from each of the paper's groups."""
    folder = tmp_path_factory.mktemp("data")
    for s, (split, count) in enumerate({"train": 150, "dev": 40, "test": 60}.items()):
        for i, language in enumerate(("amh", "eng", "hin")):
            write_csv(folder / split / f"{language}.csv", posts(count, seed=10 * s + i))
    return folder


@pytest.fixture(scope="session")
def fit(backbone):
    """`train` on the tiny encoder, with settings as keywords.

    With no recipe it trains the encoder's member of `fast` alone, so that no other hides a fault.
    """

    def fit(data, out, recipe=None, options=None, **changes):
        small = {"head_width": 32, "folds": 2, "batch_size": 32, "learning_rate": 0.01}
        small |= {"min_batches": 1, "min_steps": 100} if recipe in (None, "fast") else {}
        small |= {} if recipe else {"members": {"main": {}}, "combine": "mean"}
        options = {"backbone": backbone} | (options or {})
        return train(data, recipe, out=out, settings=small | changes, **options)

    return fit


@pytest.fixture(scope="session")
def model_dir(fit, data, tmp_path_factory):
    out = tmp_path_factory.mktemp("fast")
    fit(data, out, "fast")
    return out


@pytest.fixture(scope="session")
def best_dir(fit, data, tmp_path_factory):
    out = tmp_path_factory.mktemp("best")
    fit(data, out, "best", frozen_layers=1, lora_rank=4, min_steps=40, learning_rate=0.003)
    return out


@pytest.fixture(scope="session")
def grouped_dir(fit, data, tmp_path_factory):
    out = tmp_path_factory.mktemp("grouped")
    fit(data, out, "polar-lda-frozen", epochs=3)
    return out


@pytest.fixture(scope="session")
def student_dir(backbone, data, model_dir, tmp_path_factory):
    out = tmp_path_factory.mktemp("student")
    settings = "min_steps=300", "layers=1", "learning_rate=0.003", "embedding_learning_rate=0.02"
    arguments = data, "--model", model_dir, "--out", out, "--backbone", backbone, "--set", *settings
    assert main(["distill", "--stock", *map(str, arguments)]) == 0
    return out


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "The page's tests need chromium or google-chrome on PATH."
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def start_server():
    """Runs `polar serve` or `polar label` in a thread, on localhost whatever its `--host`."""
    import uvicorn

    run, running = uvicorn.Server.run, []

    def stop(url):
        [(server, thread)] = [started[1:] for started in running if started[0] == url]
        server.should_exit = True
        thread.join()

    def in_thread(server, sockets):
        thread = threading.Thread(target=run, args=[server, [sockets[0].dup()]], daemon=True)
        running.append((f"http://127.0.0.1:{sockets[0].getsockname()[1]}", server, thread))
        thread.start()

    def start(*arguments):
        create = socket.create_server
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(uvicorn.Server, "run", in_thread)
            patch.setattr(socket, "create_server", lambda *_, **__: create(("127.0.0.1", 0)))
            assert main([*map(str, arguments)]) == 0
        return running[-1][0]

    start.stop = stop
    yield start
    for _, server, _ in running:
        server.should_exit = True
    for _, _, thread in running:
        thread.join()


@pytest.fixture(scope="module")
def open_page(browser):
    """A tab that fails its test on a script's error, or on a request to anywhere else."""
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)

    @contextmanager
    def open_page(url, width=1200, **options):
        with browser.new_context(viewport={"width": width, "height": 700}, **options) as context:
            page, faults = context.new_page(), []
            page.on("pageerror", faults.append)
            page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
            page.on("request", lambda asked: url in asked.url or faults.append(asked.url))
            page.goto(url)
            yield page
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert not faults

    return open_page


@pytest.fixture
def polar(capsys):
    """Runs the command, and returns its exit code, stdout and stderr."""

    def polar(*arguments):
        capsys.readouterr()
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return polar


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        settings = {"ENDPOINT": hub.url, "HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_XET": True}
        settings |= {
            "HF_TOKEN_PATH": str(tmp_path / "token"),
            "HF_HUB_CACHE": str(tmp_path / "hub"),
        }
        settings["HUGGINGFACE_CO_URL_TEMPLATE"] = (
            hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        variables = {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_XET": "1"}
        variables |= {
            "HF_TOKEN": TOKEN,
            "HF_HOME": str(tmp_path / "empty"),
            "NO_PROXY": "127.0.0.1",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("HF_MODULES_CACHE")
        monkeypatch.setattr("transformers.trainer.hf_api", HfApi)
        yield hub
        hub.shutdown()
