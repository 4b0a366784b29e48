"""Earley item sets without input positions, interned so that they are the states of a lazy DFA.

An item is a place in a rule plus the context that called the rule; a context is the set of items
that made calls at one position. Invariant: a state is closed under every move that consumes
nothing, except prediction, which `expand` adds on demand. So a state's items speak only of older
contexts, and their masks can be shared.
"""

from edgegram.mask import layout as at
from edgegram.mask.jit import device
from edgegram.mask.kernels.frames import allows_more, is_stand_in, may_close, open_frame
from edgegram.mask.kernels.memory import ArenaFull, Words, allocate, draft, intern, length_of, sort


@device
def make_item(arena: Words, node: int, count: int, data: int, callee: int, context: int) -> int:
    item = draft(arena, at.ITEM, at.ITEM_SIZE)
    arena[item + at.ITEM_NODE] = node
    arena[item + at.ITEM_COUNT] = count
    arena[item + at.ITEM_DATA] = data
    arena[item + at.ITEM_CALLEE] = callee
    arena[item + at.ITEM_CONTEXT] = context
    return intern(arena, item)


@device
def begin_set(arena: Words, flags: int) -> None:
    arena[at.STAMP] += 1
    arena[at.PENDING_COUNT] = arena[at.KEPT_COUNT] = 0
    arena[at.NEXT_FLAGS] = flags


@device
def add(arena: Words, node: int, count: int, data: int, callee: int, context: int) -> None:
    item = make_item(arena, node, count, data, callee, context)
    if arena[item + at.ITEM_STAMP] != arena[at.STAMP]:
        arena[item + at.ITEM_STAMP] = arena[at.STAMP]
        if arena[at.PENDING_COUNT] == arena[at.LIST_ROOM]:
            raise ArenaFull
        arena[arena[at.PENDING] + arena[at.PENDING_COUNT]] = item
        arena[at.PENDING_COUNT] += 1


@device
def advance(arena: Words, item: int, node: int, data: int, here: int) -> None:
    """Add `item`, moved to `node` by consuming input. `here` is the context that HERE means."""
    context = arena[item + at.ITEM_CONTEXT]
    context = here if context == at.HERE else context
    add(arena, node, arena[item + at.ITEM_COUNT], data, arena[item + at.ITEM_CALLEE], context)


@device
def keep(arena: Words, item: int) -> None:
    if arena[at.KEPT_COUNT] == arena[at.LIST_ROOM]:
        raise ArenaFull
    arena[arena[at.KEPT] + arena[at.KEPT_COUNT]] = item
    arena[at.KEPT_COUNT] += 1


@device
def _complete(arena: Words, callee: int, context: int) -> None:
    if context == at.OUTERMOST:
        arena[at.NEXT_FLAGS] |= at.ACCEPTING
    elif context != at.HERE:  # A call that consumed nothing was already skipped as nullable.
        for index in range(length_of(arena, context)):
            caller = arena[context + index]
            edge = arena[arena[caller + at.ITEM_NODE] + at.FIRST_EDGE]
            while edge:
                if (
                    arena[edge + at.EDGE_KIND] == at.CALL
                    and arena[edge + at.EDGE_ARGUMENT] == callee
                ):
                    data = arena[caller + at.ITEM_DATA]
                    advance(arena, caller, arena[edge + at.EDGE_TARGET], data, context)
                edge = arena[edge + at.NEXT_EDGE]


@device
def _follow_silently(arena: Words, item: int, edge: int) -> None:
    """Add what lies across `edge`, if it can be crossed without input."""
    kind, argument = arena[edge + at.EDGE_KIND], arena[edge + at.EDGE_ARGUMENT]
    count, data = arena[item + at.ITEM_COUNT], arena[item + at.ITEM_DATA]
    passable = True
    if kind == at.CALL:
        passable = arena[argument + at.NODE_FLAGS] & at.NULLABLE != 0
    elif kind == at.LOOP_ENTER:
        count = at.FRESH
    elif kind == at.LOOP_AGAIN:
        done = (count >> 1) + 1
        passable = not count & at.FRESH and done < arena[argument + at.LOOP_MOST]
        if arena[argument + at.LOOP_MOST] == at.UNBOUNDED:
            done = min(done, arena[argument + at.LOOP_LEAST])
        count = done << 1 | at.FRESH
    elif kind == at.LOOP_LEAVE:
        # An iteration that consumed nothing can stand for all those still owed.
        passable = count & at.FRESH != 0 or (count >> 1) + 1 >= arena[argument + at.LOOP_LEAST]
        count = 0
    elif kind == at.FRAME_OPEN:
        data = open_frame(arena, argument)
    elif kind > at.FRAME_OPEN and is_stand_in(arena, data):
        arena[at.NEXT_FLAGS] |= at.GUESSED
        data = data if kind == at.FRAME_MORE else 0
    elif kind == at.FRAME_MORE:
        passable = allows_more(arena, argument, data)
    elif kind == at.FRAME_CLOSE:
        passable = may_close(arena, argument, data)
        data = 0
    if passable:
        callee, context = arena[item + at.ITEM_CALLEE], arena[item + at.ITEM_CONTEXT]
        add(arena, arena[edge + at.EDGE_TARGET], count, data, callee, context)


@device
def _predict(arena: Words, item: int) -> None:
    edge = arena[arena[item + at.ITEM_NODE] + at.FIRST_EDGE]
    while edge:
        if arena[edge + at.EDGE_KIND] == at.CALL:
            rule = arena[edge + at.EDGE_ARGUMENT]
            add(arena, rule, 0, 0, rule, at.HERE)
        edge = arena[edge + at.NEXT_EDGE]


@device
def _close(arena: Words, predicting: bool) -> None:
    """Move the pending items, and all that they reach without input, to the kept list."""
    while arena[at.PENDING_COUNT]:
        arena[at.PENDING_COUNT] -= 1
        item = arena[arena[at.PENDING] + arena[at.PENDING_COUNT]]
        node, count = arena[item + at.ITEM_NODE], arena[item + at.ITEM_COUNT]
        callee, context = arena[item + at.ITEM_CALLEE], arena[item + at.ITEM_CONTEXT]
        if node == at.END_NODE:
            _complete(arena, callee, context)
        edge = arena[node + at.FIRST_EDGE]
        while edge:
            if arena[edge + at.EDGE_KIND] >= at.CALL:
                _follow_silently(arena, item, edge)
            edge = arena[edge + at.NEXT_EDGE]
        if predicting and arena[node + at.NODE_FLAGS] & at.CALLS:
            _predict(arena, item)
        if arena[node + at.NODE_FLAGS] & (at.CONSUMES | at.CALLS):
            if count & at.FRESH:
                data = arena[item + at.ITEM_DATA]
                item = make_item(arena, node, count - at.FRESH, data, callee, context)
            keep(arena, item)


@device
def _intern_kept(arena: Words, kind: int, offset: int, node_flags: int) -> int:
    """The kept items whose nodes have one of `node_flags`, as the tail of a record."""
    kept, count = arena[at.KEPT], arena[at.KEPT_COUNT]
    sort(arena, kept, count)
    record = draft(arena, kind, offset + count)
    arena[record] = arena[at.NEXT_FLAGS]
    length, previous = offset, 0
    for index in range(kept, kept + count):
        item = arena[index]
        if item != previous and arena[arena[item + at.ITEM_NODE] + at.NODE_FLAGS] & node_flags:
            arena[record + length] = previous = item
            length += 1
    arena[record + at.SHAPE] = length << at.KIND_BITS | kind
    return intern(arena, record)


@device
def finish_set(arena: Words) -> int:
    """The state that the items added since `begin_set` make, or DEAD."""
    if arena[at.PENDING_COUNT]:
        _close(arena, False)
    if not arena[at.KEPT_COUNT] and not arena[at.NEXT_FLAGS] & at.ACCEPTING:
        return at.DEAD
    return _intern_kept(arena, at.STATE, at.STATE_ITEMS, at.CONSUMES | at.CALLS)


@device
def keep_items_of(arena: Words, state: int) -> None:
    for index in range(at.STATE_ITEMS, length_of(arena, state)):
        keep(arena, arena[state + index])


@device
def expand(arena: Words, state: int) -> int:
    """The state's expansion: its items that consume input, and those of the rules that it calls."""
    if arena[state + at.EXPANSION]:
        return arena[state + at.EXPANSION]
    begin_set(arena, 0)
    keep_items_of(arena, state)
    for index in range(at.STATE_ITEMS, length_of(arena, state)):
        _predict(arena, arena[state + index])
    context = 0
    if arena[at.PENDING_COUNT]:
        _close(arena, True)
        context = _intern_kept(arena, at.CONTEXT, 0, at.CALLS)

    expansion = allocate(arena, at.EXPANSION_ITEMS + arena[at.KEPT_COUNT])
    count = 0
    for index in range(arena[at.KEPT], arena[at.KEPT] + arena[at.KEPT_COUNT]):
        if arena[arena[arena[index] + at.ITEM_NODE] + at.NODE_FLAGS] & at.CONSUMES:
            arena[expansion + at.EXPANSION_ITEMS + count] = arena[index]
            count += 1
    arena[expansion + at.EXPANSION_CONTEXT] = context
    arena[expansion + at.EXPANSION_COUNT] = count
    arena[state + at.EXPANSION] = expansion
    return expansion
