"""Rolls what a run repeats, such as substeps and a solver's iterations, back into loops."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from tilec.recorder.memory import Memory, Region, View
from tilec.recorder.trace import Part, Statement

_LEAST_SAVING = 4  # statements; a loop that saves fewer is no easier to read


@dataclass
class Loop(Statement):
    """Its one block is `body`. The temporaries that it `owns` are new on each trip."""

    trips: int = 0
    owns: set[Region] = field(default_factory=set)


class _Roller:
    def __init__(self, block: list[Statement], memory: Memory) -> None:
        self._block, self._memory = block, memory
        numbers: dict[Hashable, int] = {}
        self._kinds = [numbers.setdefault(self._kind(each), len(numbers)) for each in block]
        self._temporaries = [[*self._temporaries_of(each)] for each in block]
        self._uses: dict[Region, range] = {}
        for i, regions in enumerate(self._temporaries):
            for region in regions:
                self._uses[region] = range(self._uses.get(region, range(i, i)).start, i + 1)

    def _temporary(self, part: Part) -> Region | None:
        if not isinstance(part, View) or part.is_empty:
            return None
        region = self._memory.holder(part)
        return region if region.made_as else None

    def _temporaries_of(self, statement: Statement) -> Iterator[Region]:
        for inner in statement.walk():
            yield from filter(None, map(self._temporary, inner.parts))

    def _kind(self, statement: Statement) -> Hashable:
        """What two statements share if they differ at most in which temporaries they use."""
        return statement.outline(self._memory, lambda r: r.end - r.start if r.made_as else None)

    def _used_in(self, trip: range) -> list[Region | int]:
        """Its temporaries in order of use. Those that nothing else uses have only a number."""
        own: dict[Region, int] = {}
        return [
            own.setdefault(region, len(own)) if self._is_own(region, trip) else region
            for i in trip
            for region in self._temporaries[i]
        ]

    def _is_own(self, region: Region, trip: range) -> bool:
        return self._uses[region][0] in trip and self._uses[region][-1] in trip

    def _count_trips(self, first: range, end: int) -> int:
        kinds, length, trips = self._kinds, len(first), 1
        used: list[Region | int] = []  # most candidates fail before this is needed
        for start in range(first.stop, end - length + 1, length):
            trip = range(start, start + length)
            if any(kinds[i] != kinds[j] for i, j in zip(first, trip, strict=True)):
                break
            used = used or self._used_in(first)
            if self._used_in(trip) != used:
                break
            trips += 1
        return trips

    def _best_loop(self, start: int, end: int) -> tuple[range, int]:
        """The first trip, and the count, of the loop from `start` on that saves most."""
        best, most = (range(start, start + 1), 1), _LEAST_SAVING - 1
        for stop in range(start + 1, (start + end) // 2 + 1):
            if end - stop <= most:
                break
            if self._kinds[stop] == self._kinds[start]:
                trips = self._count_trips(range(start, stop), end)
                if (saving := (trips - 1) * (stop - start)) > most:
                    best, most = (range(start, stop), trips), saving
        return best

    def roll(self, span: range) -> Iterator[Statement]:
        start = span.start
        while start < span.stop:
            trip, trips = self._best_loop(start, span.stop)
            if trips == 1:
                yield self._block[start]
            else:
                owns = {r for i in trip for r in self._temporaries[i] if self._is_own(r, trip)}
                body = {"body": [*self.roll(trip)]}
                yield Loop([""], self._block[start].place, body, trips, owns)
            start += trips * len(trip)


def rolled(block: list[Statement], memory: Memory) -> list[Statement]:
    return [*_Roller(block, memory).roll(range(len(block)))]
