"""Choose the queries of a batch under centroid and median. A wrong guess costs only its scan."""

from numahac.arrays import Doubles, Ints, signed
from numahac.engines.candidates import LONG, MERGES, SPARE_LISTS, Lists, front, nearest_bound
from numahac.engines.covertree.forecasts import (
    AHEAD,
    BATCHES,
    SERIALS,
    Forecasting,
    follows,
    holder_of,
)
from numahac.engines.covertree.places import OWN, START, STOP
from numahac.engines.covertree.ranking import DISTANCE, SLOT
from numahac.jit import helper, inlined, kernel
from numahac.spatial.covertree.nodes import NONE

QUERY_WIDTH = OWN + 8

_HUNGRY_MEALS = 4  # small clusters swallowed in quick succession, which mark a hub


@inlined
def _put_member(query: Ints, column: int, x: int) -> None:
    for rest in range(column, len(query)):
        query[rest] = x


@inlined
def _close(queries: Ints, count: int, depth: int) -> int:
    """Give the next query its rows of the answer. Return the new count."""
    start = queries[count - 1, STOP] if count else 0
    queries[count, START], queries[count, STOP] = start, start + depth
    return count + 1


@inlined
def _hold(state: Forecasting, lists: Lists, x: int, partner: int, followed: int) -> None:
    state.tally[SERIALS] += 1
    note = state.notes[x]
    note.serial, note.made = state.tally[SERIALS], lists.tally[MERGES]
    note.partner, note.follows = partner, followed


@inlined
def _is_taken(state: Forecasting, x: int) -> bool:
    return state.notes[x].batch == state.tally[BATCHES]


@helper
def _list_pairs(state: Forecasting, lists: Lists) -> int:
    """Keep in `ahead` one cluster of each pair that no nearer pair will upset. Return how many."""
    count = 0
    for x in state.ahead[: state.tally[AHEAD]]:
        head = lists.heads[x]
        if not head.count or front(lists, x).bound > head.floor:
            continue
        y = front(lists, x).slot
        if not _is_taken(state, x) and not _is_taken(state, y):
            state.notes[x].batch = state.notes[y].batch = state.tally[BATCHES]
            state.ahead[count] = x
            count += max(head.meals, lists.heads[y].meals) < _HUNGRY_MEALS  # a hub has its drift
    return count


@helper
def _foresee(state: Forecasting, lists: Lists, x: int, horizon: float, query: Ints) -> bool:
    """Write the first union that x is likely to be in and that has no forecast, if there is one."""
    y = signed(front(lists, x).slot)
    query[OWN] = x
    _put_member(query, OWN + 1, y)
    holder = holder_of(state, lists, x, y)
    if holder == NONE:
        _hold(state, lists, y, x, signed(0))
        return True
    for column in range(OWN + 2, len(query)):
        nearest, note = state.forecasts[holder, 0], state.notes[holder]
        if not nearest[DISTANCE] <= horizon:
            break
        holder = signed(nearest[SLOT])
        if lists.changed[holder] > 2 * note.made or _is_taken(state, holder):
            break
        state.notes[holder].batch = state.tally[BATCHES]
        _put_member(query, column, holder)
        if not follows(state, lists, holder, note.serial):
            _hold(state, lists, holder, signed(NONE), note.serial)
            return True
    return False


@kernel
def plan_batch(state: Forecasting, lists: Lists, needy: Ints, queries: Ints) -> int:
    """Write a query for each `needy` cluster, and for each likely union. Return their number."""
    count, usual, horizon = signed(0), state.forecasts.shape[1], 0.0
    for x in needy:
        head, depth = lists.heads[x], usual
        if head.meals >= _HUNGRY_MEALS and (head.capacity == LONG or lists.tally[SPARE_LISTS]):
            depth = min(2 * head.meals, LONG)
        _put_member(queries[count], OWN, x)
        count, state.notes[x].complete = _close(queries, count, depth), lists.tally[MERGES]
    for x in state.ahead[: state.tally[AHEAD]]:
        horizon = max(horizon, nearest_bound(lists, x))
    state.tally[BATCHES] += 1
    for x in state.ahead[: _list_pairs(state, lists)]:
        if _foresee(state, lists, signed(x), horizon, queries[count]):
            count = _close(queries, count, usual)
    state.tally[AHEAD] = 0
    return count


@kernel
def keep_forecasts(state: Forecasting, queries: Ints, answer: Doubles) -> None:
    for query in queries:
        forecast = state.forecasts[query[len(query) - 1]]
        for row in range(len(forecast)):
            for column in range(2):
                forecast[row, column] = answer[query[START] + row, column]
