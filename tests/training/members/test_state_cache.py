import pytest
import torch
from accelerate import PartialState

from modeling_polar import PolarError
from modeling_polar.encoders import load_encoder
from polar_trainer.training.members import state_cache

TOKEN_IDS = [[2, *range(5, 5 + length), 3] for length in (6, 1, 9, 3, 1)]


@pytest.fixture(autouse=True)
def small_shards(tmp_path, monkeypatch):
    monkeypatch.setenv("POLAR_CACHE", str(tmp_path))
    monkeypatch.setattr(state_cache, "SHARD_TEXTS", 2)


def encoded_texts(encoder, token_ids=TOKEN_IDS):
    """How many texts had to be encoded. The states must be the encoder's either way."""
    passes = []
    with encoder.register_forward_hook(lambda _, __, out: passes.append(len(out[0]))):
        stored = state_cache.cached_states(encoder, token_ids, 0, PartialState(cpu=True))
    states, mask = stored.batch(range(len(token_ids)))
    for row, ids in enumerate(token_ids):
        expected = encoder(torch.tensor([ids])).last_hidden_state[0]
        torch.testing.assert_close(states[row][mask[row] == 1], expected, atol=2e-3, rtol=1e-3)
    return sum(passes)


def test_each_text_is_encoded_once(backbone):
    assert encoded_texts(load_encoder(backbone), TOKEN_IDS[:2]) == 2
    assert encoded_texts(load_encoder(backbone)) == 2
    assert encoded_texts(load_encoder(backbone)) == 0


def test_other_layers_or_weights_do_not_share_states(backbone):
    encoder = load_encoder(backbone)
    encoded_texts(encoder)
    assert encoded_texts(load_encoder(backbone, layers=1)) == 4
    encoder.embeddings.word_embeddings.weight.data[5, 0] += 1
    assert encoded_texts(encoder) == 4


@pytest.mark.parametrize("pattern", ["*/*.states", "*/*.json"])
def test_a_shard_that_was_cut_short_is_encoded_again(backbone, tmp_path, pattern):
    encoder = load_encoder(backbone)
    encoded_texts(encoder)
    file = next(tmp_path.glob(pattern))
    file.write_bytes(file.read_bytes()[:-10])
    assert encoded_texts(encoder) == 2


def test_the_cap_drops_other_shards_and_refuses_what_cannot_fit(backbone, tmp_path, monkeypatch):
    size = (8 + 3 + 11 + 5) * 32 * 2
    monkeypatch.setenv("POLAR_CACHE_GB", str(1.1 * size / 1e9))
    encoded_texts(load_encoder(backbone))
    encoded_texts(load_encoder(backbone, layers=1))
    assert sum(file.stat().st_size for file in tmp_path.glob("*/*.states")) == size
    with pytest.raises(PolarError, match="POLAR_CACHE_GB=1"):
        encoded_texts(load_encoder(backbone), [*TOKEN_IDS, list(range(15))])


def test_a_shard_stays_while_a_run_reads_it(backbone, tmp_path, monkeypatch):
    monkeypatch.setenv("POLAR_CACHE_GB", str(1.1 * (8 + 3 + 11 + 5) * 32 * 2 / 1e9))
    in_use = state_cache.cached_states(load_encoder(backbone), TOKEN_IDS, 0, PartialState(cpu=True))
    before, _ = in_use.batch(range(5))
    encoded_texts(load_encoder(backbone, layers=1))
    assert torch.equal(in_use.batch(range(5))[0], before)

    # A killed run leaves its lease, with nobody to hold the lock.
    [lease], shard = tmp_path.glob("*.lease"), in_use.cache.places[in_use.keys[0]].shard
    (tmp_path / "killed.lease").write_bytes(lease.read_bytes())
    del in_use
    encoded_texts(load_encoder(backbone, layers=1))
    assert not shard.exists()
    assert [file for file in tmp_path.iterdir() if file.is_file()] == []
