"""Names for every word that Python and the kernels share. All tables are arrays of int32.

An arena holds, in order: the header, the program (the lowered grammar, never changed after it is
prepared), the heap (interned records and memos, which only grows) and scratch lists.
A reference is an index into the arena, and 0 refers to nothing.
"""

UNBOUNDED = 1 << 30

# The arena's header.
(
    VOCABULARY_LOW,  # The address of the vocabulary's table, in 31-bit halves.
    VOCABULARY_HIGH,
    VOCABULARY_SIZE,
    CAPACITY,
    NODE_LIST,  # Every node of the program, up to PROGRAM_END.
    PROGRAM_END,
    ROOT_NODE,
    HAS_TOKEN_EDGES,
    START_STATE,
    BUCKETS,
    BUCKET_MASK,
    BLANK_ROW,
    TOP,  # The heap's first free word.
    LIMIT,  # Where the heap must end. Scratch lists follow.
    LIST_ROOM,  # The size of each of the next three lists.
    PENDING,
    KEPT,
    SPARE,
    PATH,
    FOUND,
    FOUND_BITS,
    EXITS,
    EXITS_BY_BYTE,
    GUESSES,
    PARTS,
    PENDING_COUNT,  # From here on, registers that live for one kernel call.
    KEPT_COUNT,
    FOUND_COUNT,
    FOUND_SPILLED,
    EXIT_COUNT,
    GUESS_COUNT,
    STAMP,
    NEXT_FLAGS,
    ASSUMED_KEY,  # A stand-in frame has let a declared key pass.
    BYTE_LOW,  # The bytes, and then the characters, that act like the one just taken.
    BYTE_HIGH,
    CHAR_LOW,
    CHAR_HIGH,
    END_NODE,  # Not a register: the one node at which every rule ends follows the header.
) = range(39)

# A node of a rule's automaton.
FIRST_EDGE, NODE_FLAGS, NODE_LOOP, NODE_SIZE = range(4)
LIVE, NULLABLE, NONEMPTY, CONSUMES, CALLS = 1, 2, 4, 8, 16

# An edge. The edges of a node form a linked list.
EDGE_KIND, EDGE_ARGUMENT, EDGE_EXTRA, EDGE_TARGET, NEXT_EDGE, EDGE_SIZE = range(6)
(
    BYTES,  # One byte from ARGUMENT to EXTRA.
    TOKENS,  # One token of the set ARGUMENT, of which EXTRA is a member.
    QUOTE,  # The opening quote of a JSON string described by the table ARGUMENT.
    STRING,  # The rest of that string.
    CALL,  # The rule that starts at the node ARGUMENT.
    SKIP,  # Nothing. This and all later kinds consume no input.
    LOOP_ENTER,
    LOOP_AGAIN,
    LOOP_LEAVE,
    FRAME_OPEN,
    FRAME_MORE,  # Only if another key can follow.
    FRAME_CLOSE,  # Only if the keys seen suffice.
) = range(12)

# A counted loop.
LOOP_LEAST, LOOP_MOST, LOOP_BODY, LOOP_AFTER = range(4)

# A string table. The fields from OTHER_TAILS on are present only for keys.
(
    LITERALS,  # Rows sorted by code points.
    LITERAL_COUNT,
    CANONICAL,
    DFA,
    DFA_SIZE,
    MIN_LENGTH,
    MAX_LENGTH,
    SLACK,  # See `dfa.finish_lengths`.
    SLACK_ROWS,
    SLACK_LOOP,
    REACH,  # The most characters that any DFA state needs to finish.
    ROOMY,  # Every prefix has endless completions, so the keys seen never use one up.
    OTHER_TAILS,  # A list of tails for each DFA label.
    OTHER_SUPPLY,
    MIN_COUNT,
    MAX_COUNT,
    REQUIRED_COUNT,
    NEEDS,
    ORDERED,
    HAS_MANY_FRAMES,  # So masks are worked out for a stand-in frame.
    SEPARATOR_NODE,
    CLOSING_NODE,
    TABLE_SIZE,
) = range(23)

# A literal. The fields from TAILS on are meaningful only for keys.
CHARS, LENGTH, TAILS, REQUIRED, RANK, REQUIRED_FROM, USABLE_AFTER, LITERAL_SIZE = range(8)

# A list of tails is a count and then these rows.
TAIL_NODE, TAIL_MEETS, TAIL_SIZE = range(3)

# A DFA is its states' rows and then its ranges, with offsets counted from its own start.
# COVERED and CLASSES are the `char_classes` that a state takes whole, and that a range touches.
FIRST_RANGE, END_RANGE, LABEL, OPENNESS, COVERED, DFA_STATE_SIZE = range(6)
RANGE_LOW, RANGE_HIGH, RANGE_TARGET, RANGE_CLASSES, RANGE_SIZE = range(5)
# Whether any plain text may follow, and whether the string may also end after any.
PICKY, TAKES_PLAIN, ENDS_ANYWHERE = range(3)

# An interned record. Its fields start at its reference; these words lie before it.
SHAPE, CHAIN = -1, -2  # SHAPE is `length << KIND_BITS | kind`.
KIND_BITS = 3
STATE, ITEM, CONTEXT, FRAME, CURSOR, TEXT, SEEN, EXIT_LIST = range(8)

# A state: its flags, then its items in order of reference. Memos lie before it.
STATE_FLAGS, STATE_ITEMS = 0, 1
# An ANONYMOUS state is part of a walk, and keeps no key's text. A GUESSED one may not be reachable.
ACCEPTING, ANONYMOUS, GUESSED = 1, 2, 4
# The flags' other bits may hold a condition for reaching it: a cursor, one of whose literals the
# real frame must allow, or IF_SPELT, which only the real state can answer.
CONDITION_SHIFT, IF_SPELT = 3, 1
ROW, EXPANSION, TOKEN_SETS, SOLE_BYTE, SOLE_NEXT = range(-3, -8, -1)
UNKNOWN, DEAD = range(2)  # Transitions that lead to no state.

# An item. COUNT is `iterations << 1 | FRESH`; DATA is a frame or a cursor.
ITEM_NODE, ITEM_COUNT, ITEM_DATA, ITEM_CALLEE, ITEM_CONTEXT, ITEM_SIZE = range(6)
ITEM_STAMP, ITEM_MEMO = -3, -4
FRESH = 1  # The current iteration has consumed nothing yet.
OUTERMOST, HERE = 0, -1  # Contexts: none, and the one that holds this very item.

# The items that can consume input in a state, predictions included.
EXPANSION_CONTEXT, EXPANSION_COUNT, EXPANSION_ITEMS = range(3)

# A frame: what an object has seen. A bit for each declared key follows, unless it is ordered.
KEY_COUNT, REQUIRED_LEFT, NEXT_RANK, NEEDS_LEFT, OTHER_COUNT, OTHERS_SEEN, SEEN_BITS = range(7)
BITS_PER_WORD = 31
# A frame with this KEY_COUNT stands in for many: it allows any declared key, and may close.
STAND_IN, TAKES_OTHERS = -1, OTHER_COUNT

# A cursor: a position inside a JSON string.
(
    FIRST_LITERAL,  # The rows of the literals that start with the text so far.
    END_LITERAL,
    DFA_STATE,
    CHAR_COUNT,
    SEEN_SUFFIXES,  # How the undeclared keys seen so far go on from here.
    KEY_TEXT,
    CURSOR_FRAME,
    PHASE,
    PARTIAL,  # The bits so far of an unfinished character.
    CURSOR_SIZE,
) = range(10)
NO_STATE = -1
FORGOTTEN = -1  # In place of a key's text, and of a set that holds that key.
# Phases. Those that count add the bytes or hex digits still to come.
BETWEEN, ESCAPE, PAIR_BACKSLASH, PAIR_U = range(4)
UTF8, UTF8_TAKEN, HEX, HEX_TAKEN, PAIR_HEX = range(8, 48, 8)
STILL_TO_COME = 7

# A key's text, as a list from its last character back.
TEXT_CHAR, TEXT_BEFORE, TEXT_SIZE = range(3)
SPARE_LISTS = 32  # SPARE has the room of so many lists, as it must hold a whole key.

# A set of texts, as a trie whose siblings form a sorted list.
SEEN_CHAR, SEEN_CHILD, SEEN_SIBLING, SEEN_SIZE = range(4)
END_OF_TEXT = -1

# A token set: a count and that many ids, or DENSE and a bit for each token.
SET_COUNT, SET_DATA = 0, 1
DENSE = -1
EXIT_ROOM = 1 << 14
# A token that was found under a condition.
GUESS_TOKEN, GUESS_CONDITION, GUESS_SIZE = range(3)
# A source of tokens is one of these or an EXIT_LIST. The first two divide the BREAKERS by whether
# they start with a quote.
QUOTED, UNQUOTED, EVERY_BREAKER, EVERY_TOKEN = range(-3, 1)
# A part of a mask: what an item takes of a source, and the state that takes its exits.
PART_TOKENS, PART_ITEM, PART_ONWARD, PART_SIZE = range(4)
MOST_PARTS = 512

# The vocabulary's table.
(
    TOKEN_COUNT,
    MASK_WORDS,
    LONGEST,
    ROLES,
    KINDS,  # llama.cpp's attribute bits.
    SPELLING_STARTS,  # Byte offsets from the start of the table.
    TRIE,  # The root of the trie of all text tokens.
    BREAKERS,  # The root of the trie of tokens that go from plain text to a quote or backslash.
    LONGEST_BREAKER,
    PLAIN,  # For each n, the bits of the tokens that are at most n characters of plain text.
    LONGEST_PLAIN,
    HOLDING,  # For each class of plain text, the bits of the tokens that hold some.
    SUMMARIES,  # For each node of TRIE, what the tokens under it hold.
    END_TOKENS,  # A token set.
    CLOSED_STARTS,  # A bit for each ASCII character that starts a text which some token closes.
    HAS_LONG_ESCAPES,  # Whether some token goes on after a whole \u escape.
    VOCABULARY_HEADER,
) = range(17)
TEXT_TOKEN, END_TOKEN, SPECIAL_TOKEN = range(3)

# A trie node, in level order: its children run up to the next node's first child.
TRIE_ENTRY, TRIE_CHILDREN, TRIE_NODE_SIZE = range(3)  # ENTRY is `token << 8 | byte`.
NO_TOKEN = -1
# A summary is `length << CLASS_BITS | classes`. The last bit is for all that is not plain.
CLASS_COUNT, CLASS_BITS, LOWER_CASE, LONGEST_NOTED = 21, 22, 1, 255

# What `kernels.entry.run` can do.
FILL_MASK, ACCEPT_TOKEN, FEED_BYTES, FORCED_BYTES, SUCCESSORS, PREPARE = range(6)
LIST_REACHABLE, COPY_LISTED = range(6, 8)
# The start of the buffer of those two.
COPY_OLD_HIGH, COPY_OLD_LOW, COPY_OLD_TOP, COPY_COUNT, COPY_TABLE = range(5)
# A row that SUCCESSORS writes. For a token edge, LOW is NO_TOKEN and HIGH is a token.
MOVE_LOW, MOVE_HIGH, MOVE_STATE, MOVE_SIZE = range(4)
FORCED_START = 2 * MOVE_SIZE  # FORCED_BYTES needs room for two moves before its answer.
