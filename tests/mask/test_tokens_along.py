"""The tokens that go on with a text, against a plain search of the vocabulary."""

import pytest

from edgegram import Vocabulary

TEXT = 'The cAt, é\\" 12.5% 北京'.encode()


@pytest.mark.parametrize("name", ["llama2-spm", "llama3"])
def test_every_token_that_the_text_holds_in_any_case(data, name):
    vocab = Vocabulary.from_gguf(data / "vocab" / f"{name}.gguf")
    spelt = ((token, vocab.token_bytes(token).lower()) for token in range(len(vocab)))
    expected = [
        (start, token, len(text))
        for token, text in spelt
        if text and text in TEXT.lower()
        for start in range(len(TEXT))
        if TEXT.lower().startswith(text, start)
    ]
    found = [tuple(row) for row in vocab.tokens_along(TEXT, TEXT.swapcase()).tolist()]
    assert sorted(found) == sorted(expected)
    assert found == sorted(found, key=lambda row: row[0])
    assert len(vocab.tokens_along(b"", b"")) == 0
