"""A grammar made ready for one vocabulary."""

from edgegram.errors import GrammarError
from edgegram.mask import layout as at
from edgegram.mask.arena import Arena, spare_words
from edgegram.mask.images import Image
from edgegram.mask.kernels.memory import ArenaFull
from edgegram.mask.matcher import Matcher
from edgegram.mask.token_table import Table
from edgegram.mask.vocabulary import Vocabulary

# 24 MB: address space that is touched only as it fills, and small enough for malloc to recycle.
HEAP_WORDS = 6 << 20
_MOST_HEAP_WORDS = 192 << 20


class CompiledGrammar:
    """Makes matchers, and holds the states and masks that they share. Safe to use from threads."""

    def __init__(self, arena: Arena, image: Image | None = None) -> None:
        self.vocabulary = arena.vocabulary
        self._arena = arena
        self._image = image

    @classmethod
    def _from_program(
        cls, program: Table, vocabulary: Vocabulary, heap_words: int = HEAP_WORDS
    ) -> "CompiledGrammar":
        arena = _blank_arena(program, vocabulary, heap_words)
        if arena.words[at.START_STATE] == at.DEAD:
            raise GrammarError("the grammar matches nothing that this vocabulary can spell")
        return cls(arena)

    @classmethod
    def _from_image(cls, image: Image, vocabulary: Vocabulary) -> "CompiledGrammar | None":
        arena = _mapped_arena(image, vocabulary, HEAP_WORDS)
        return None if arena is None else cls(arena, image)

    def matcher(self) -> Matcher:
        """A matcher at the start of the text."""
        return Matcher(self, self._arena)

    def _replace(self, full: Arena, grow: bool) -> Arena:
        """The arena to move to from `full`. Racing threads at worst each make their own."""
        heap_words = full.heap_words * 2 if grow else full.heap_words
        if self._arena is full or self._arena.is_crowded or self._arena.heap_words < heap_words:
            mapped = self._image and _mapped_arena(self._image, self.vocabulary, heap_words)
            self._arena = mapped or _blank_arena(full.program, self.vocabulary, heap_words)
        return self._arena


def _mapped_arena(image: Image, vocabulary: Vocabulary, heap_words: int) -> Arena | None:
    if image.description.get("vocabulary") != vocabulary.digest or heap_words > HEAP_WORDS:
        return None
    # Misses write all over the table, and copying a page on its first write costs far more.
    is_shared = bool(image.description.get("complete"))
    memory = image.map(spare_words(vocabulary, heap_words), is_shared)
    arena = None if memory is None else Arena(memory, vocabulary, heap_words)
    if arena and not is_shared:
        arena.touch()
    return arena


def _blank_arena(program: Table, vocabulary: Vocabulary, heap_words: int) -> Arena:
    while heap_words <= _MOST_HEAP_WORDS:
        try:
            return Arena.blank(program, vocabulary, heap_words)
        except ArenaFull:
            heap_words *= 2
        except MemoryError:
            break
    raise GrammarError(
        f"matching this text needs more than {2 * heap_words >> 20} MB of states",
        "the grammar is too ambiguous, or the text too deeply nested",
    )
