"""Runs the handshakes' own code under a scheduler that a test controls."""

from collections import Counter, deque

from numahac import Region, Topology
from numahac.parallel import bidirectional, unidirectional
from numahac.runtime.member import Member
from numahac.runtime.port import Inlet, Outlet, Port
from numahac.runtime.ring import ring_at, ring_bytes
from numahac.runtime.wiring import CALLER, Ends, Wiring


class World:
    """A team's processes as generators. `meetings` counts each (R item, S item) that met."""

    def __init__(self, handshake, regions, chunks, connect, new_port):
        wiring = Wiring(Topology(Region(0, [0] * size) for size in regions), "model")
        ranks = range(sum(regions))
        self.meetings, self.work, self.reports = Counter(), Counter(), Counter()
        self.chunks, self.regions = chunks, len(regions) * (handshake == "unidirectional")
        links = {link: connect(link) for link in wiring.links}
        self.ends = {
            rank: Ends(
                new_port(),
                {link: outlet for link, (outlet, _) in links.items() if link.writer == rank},
                {link: inlets[rank] for link, (_, inlets) in links.items() if rank in inlets},
            )
            for rank in (CALLER, *ranks)
        }
        members = [Member(wiring, rank, self.ends[rank]) for rank in ranks]
        if handshake == "unidirectional":
            deals = [{index % len(ranks): chunk} for index, chunk in enumerate(chunks)]
            fold = lambda index, report: self.reports.update([index])  # noqa: E731
            source = unidirectional.feed(wiring, self.ends[CALLER], deals, chunks, fold)
            parts = [unidirectional.take_part(m, Window(self, m.rank), len) for m in members]
        else:
            source = bidirectional.feed(self.ends[CALLER], chunks)
            parts = [
                bidirectional.Link(
                    m, len(chunks), lambda chunk, m=m: Window(self, m.rank).adopt(chunk)
                ).take_part()
                for m in members
            ]
        self.steps = dict(zip((CALLER, *ranks), (source, *parts), strict=True))
        self.conditions = dict.fromkeys(self.steps, lambda: True)

    def resume(self, rank):
        try:
            self.conditions[rank] = next(self.steps[rank])
        except StopIteration:
            del self.conditions[rank]

    def missed(self):
        """Assert that nothing met twice. Return how many pairs never met."""
        assert not self.conditions, f"deadlock among {list(self.conditions)}"
        assert set(self.meetings.values()) <= {1}
        assert list(self.reports.values()) == [self.regions] * len(self.chunks) or not self.regions
        return sum(map(len, self.chunks)) ** 2 - len(self.meetings)


class Window:
    def __init__(self, world, rank):
        self.world, self.rank, self.items = world, rank, []

    def adopt(self, chunk):
        self.items += chunk
        return self

    def meet(self, chunk):
        self.world.meetings.update((r, s) for r in self.items for s in chunk)
        self.world.work[self.rank] += len(self.items) * len(chunk)


class Silent:
    def ring(self):
        pass


def run_on_real_rings(handshake, regions, chunks, capacity, rng):
    """Run real ports on rings of `capacity` bytes, at random speeds that differ a thousandfold."""

    def connect(link):
        size = ring_bytes(capacity, len(link.readers))
        ring = ring_at(bytearray(size), 0, capacity, len(link.readers))
        inlets = {rank: Inlet(ring, at, Silent()) for at, rank in enumerate(link.readers)}
        return Outlet(ring, []), inlets

    world = World(handshake, regions, chunks, connect, lambda: Port(Silent(), False, None))
    speeds = {rank: 10 ** rng.uniform(0, 3) for rank in world.ends}
    everyone = list(world.ends)
    outlets = {
        rank: [*ends.to.values(), *ends.broadcast, *ends.rightward, *ends.leftward]
        for rank, ends in world.ends.items()
    }
    cursors = {rank: [outlet._ring.cursors for outlet in own] for rank, own in outlets.items()}

    def step(rank):
        """Do what `Port.wait` does between two sleeps."""
        for outlet in outlets[rank]:
            outlet.flush()
        if rank in world.conditions and world.conditions[rank]():
            world.resume(rank)
            return True
        return False

    def bytes_moved():
        return sum(int(each.sum()) for own in cursors.values() for each in own)

    while world.conditions:
        for rank in rng.choices(everyone, [speeds[rank] for rank in everyone], k=len(everyone)):
            step(rank)
        if rng.random() < 0.3:  # the slow get their turn, and a deadlock shows
            before = bytes_moved()
            if not any([step(rank) for rank in everyone]) and bytes_moved() == before:  # noqa: C419
                break
    return world


class Channel:
    """A ring with room for one message, and the writer's queue behind it."""

    def __init__(self, readers):
        self.queued, self.inlets = deque(), {rank: Slot() for rank in readers}

    def can_deliver(self):
        return self.queued and not any(inlet.held for inlet in self.inlets.values())

    def deliver(self):
        message = self.queued.popleft()
        for inlet in self.inlets.values():
            inlet.held.append(message)


class Slot:
    def __init__(self):
        self.held, self.taken = [], 0

    def ready(self):
        return bool(self.held)

    def take(self):
        self.taken += 1
        return self.held.pop()


class QueueingPort:
    def send(self, message, outlets):
        for outlet in outlets:
            outlet.queued.append(message)


def _frozen(value):
    if isinstance(value, Window):
        return tuple(value.items)
    if isinstance(value, bidirectional.Link):
        return _frozen(list(vars(value).values()))
    if isinstance(value, dict):
        return _frozen(list(value.values()))
    if isinstance(value, list | tuple | deque):
        return tuple(map(_frozen, value))
    return value if isinstance(value, int | str) else None


def _position(steps):
    """Describe a suspended generator: where it stands, and the data that it holds."""
    if steps is None or steps.gi_frame is None:
        return None
    frame = steps.gi_frame
    return frame.f_lasti, _frozen(dict(frame.f_locals)), _position(steps.gi_yieldfrom)


def every_outcome(handshake, regions, chunks):
    """Yield the end of every interleaving of deliveries and process steps, merging equal states."""

    def replay(path):
        channels = []

        def connect(link):
            channels.append(Channel(link.readers))
            return channels[-1], channels[-1].inlets

        world = World(handshake, regions, chunks, connect, QueueingPort)
        for move in path:
            apply(world, channels, move)
        return world, channels

    def apply(world, channels, move):
        kind, index = move
        world.resume(index) if kind == "resume" else channels[index].deliver()

    seen, paths = set(), [()]
    while paths:
        path = paths.pop()
        world, channels = replay(path)
        while True:
            rings = [(c.queued, [(s.held, s.taken) for s in c.inlets.values()]) for c in channels]
            state = (
                _frozen(rings),
                tuple(map(_position, world.steps.values())),
                frozenset(world.meetings.items()),
            )
            if state in seen:
                break
            seen.add(state)
            moves = [("resume", rank) for rank, ready in world.conditions.items() if ready()]
            moves += [("deliver", at) for at, each in enumerate(channels) if each.can_deliver()]
            if not moves:
                yield world
                break
            paths += [(*path, move) for move in moves[1:]]
            path = (*path, moves[0])
            apply(world, channels, moves[0])
