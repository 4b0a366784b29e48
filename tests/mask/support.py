import numpy as np

from edgegram import Vocabulary
from edgegram.mask.compiled import CompiledGrammar
from edgegram.mask.lowering import lower

NORMAL, CONTROL = 4, 8
END, SPECIAL = 0, 1
REAL_VOCABULARIES = ["llama2-spm", "llama3", "qwen2", "gemma4"]


def vocabulary_of(texts):
    """An end token, a control token, every byte, and then `texts`."""
    spellings = [b"</s>", b"<ctl>", *(bytes([byte]) for byte in range(256))]
    spellings += [text.encode() if isinstance(text, str) else text for text in texts]
    kinds = [CONTROL, CONTROL] + [NORMAL] * (len(spellings) - 2)
    return Vocabulary._from_tokens(spellings, kinds, [END])


def token_of(vocabulary, text):
    return vocabulary._tokens_spelt(text.encode() if isinstance(text, str) else text)[-1]


def allowed(matcher):
    mask = np.full(matcher._compiled.vocabulary.mask_words, 0xFFFFFFFF, np.uint32)
    matcher.fill_mask(mask)
    return np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist()


def start(grammar, vocabulary, text=b""):
    matcher = grammar.compile(vocabulary, cache=False).matcher()
    matcher.accept_bytes(text.encode() if isinstance(text, str) else text)
    return matcher


def with_tiny_cache(grammar, vocabulary, heap_words=2000):
    program = lower(grammar.rules, vocabulary).words
    return CompiledGrammar._from_program(program, vocabulary, heap_words)


def spelt(vocabulary, tokens):
    return b"".join(map(vocabulary.token_bytes, tokens))
