"""An encoder whose vocabulary was cut."""

from string import ascii_lowercase

import pytest
import torch
from synthetic import TEXTS, WORDS, scores
from transformers import BertConfig, BertModel, BertTokenizer, GPT2Tokenizer, XLMRobertaTokenizer

from modeling_polar import PolarError
from polar_trainer import evaluate, load_model
from polar_trainer.training.members.vocabulary import cut_tokenizer, keep_words

UNUSED = [f"zz{number}" for number in range(1500)]


def word_piece():
    letters = [*ascii_lowercase, *(f"##{letter}" for letter in ascii_lowercase)]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *UNUSED, *WORDS, *letters, "[MASK]"]
    return BertTokenizer(vocab={piece: n for n, piece in enumerate(dict.fromkeys(pieces))})


def unigram():
    words = [(f"▁{word}", -1 - n / 1000) for n, word in enumerate([*UNUSED, *WORDS])]
    special = [(token, 0.0) for token in ("<s>", "<pad>", "</s>", "<unk>")]
    letters = [(letter, -20.0) for letter in f"▁{ascii_lowercase}"]
    return XLMRobertaTokenizer(vocab=[*special, *words, *letters, ("<mask>", 0.0)])


def encoder_for(tokenizer):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 32}
    return BertModel(BertConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **sizes)).eval()


@pytest.mark.parametrize("whole", [word_piece, unigram])
def test_the_texts_keep_their_states_and_other_words_are_spelled(whole):
    tokenizer = whole()
    cut, old_ids = cut_tokenizer(tokenizer, TEXTS, 100)
    encoder, texts = encoder_for(tokenizer), [*TEXTS, f"zz0 {tokenizer.mask_token}"]
    expected = encoder(**tokenizer(texts, padding=True, return_tensors="pt"))[0]
    keep_words(encoder, old_ids)
    assert len(cut) == len(encoder.get_input_embeddings().weight) == 100
    assert torch.equal(encoder(**cut(texts, padding=True, return_tensors="pt"))[0], expected)
    assert [len(one.tokenize("comet")) > 4 for one in (tokenizer, cut)] == [False, True]
    assert cut.unk_token not in cut.tokenize("comet")


def test_merges_are_refused():
    with pytest.raises(PolarError, match="vocabulary=null"):
        cut_tokenizer(GPT2Tokenizer(vocab={"a": 0, "b": 1}, merges=[]), TEXTS, 1)


def test_the_small_recipe_saves_a_model_that_opens_in_both_engines(fit, data, tmp_path):
    backbone, out = tmp_path / "encoder", tmp_path / "model"
    for part in (tokenizer := unigram()), encoder_for(tokenizer):
        part.save_pretrained(backbone)
    model = fit(data, out, "small", {"backbone": backbone}, vocabulary=1000, min_steps=40)
    assert model.get_input_embeddings().num_embeddings == len(model.tokenizer) == 1000
    assert evaluate(data, out)["macro_f1"] > 0.95
    assert scores(load_model(out, "int8")) == pytest.approx(scores(model), abs=0.05)
