"""What the PMIx Standard lets each get of a job return.

A committed value is there for the ranks that its scope names. A client or its server may keep a copy, so a key that is
put anew may read as any value that it has had since that copy was made. A collecting fence renews the servers' copies.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple, Optional

from .program import Fence, Get, Job, Put, Round

NOT_FOUND = "not found"
FAILURES = (NOT_FOUND, "timed out")


class Expected(NamedTuple):
    reader: int
    owner: int
    get: Get
    history: tuple[str, ...]  # the key's values for this reader, oldest first; for a null key, each KEY=VALUE now
    is_due: bool  # whether the directives let the get reach the last of them
    demanded: tuple[str, ...]  # one of these must be the answer; empty where the Standard leaves more open
    ever_put: frozenset[str]  # by the owner, under the key
    may_wait: bool
    is_later: bool  # whether the reader's program is not its task's first
    is_near: bool  # whether reader and owner share a node

    def __str__(self) -> str:
        return f"rank {self.reader}: {replace(self.get, owners=(self.owner,))}"


class Entry(NamedTuple):
    put: Put
    program: int
    committed: Optional[int]  # the round, counted through all programs


class Model:
    def __init__(self, job: Job, shares_store: bool) -> None:
        """With a shared store, clients read their server's copy of whatever a fence has brought."""
        self._job = job
        self._shares_store = shares_store
        self._program = self._now = 0
        # After a get without a rank, the client of libpmix 5 takes the values in the reply for its own.
        self._mixed_up: set[int] = set()
        self._entries: dict[int, list[Entry]] = defaultdict(list)
        # The round from which a copy of an owner's values may date, by the node or the reader, and the owner.
        self._servers_copy: dict[tuple[int, int], int] = {}
        self._clients_copy: dict[tuple[int, int], int] = {}
        self._collected: dict[tuple[int, int], int] = {}  # the last such fence of a reader with an owner

    def begin_program(self) -> None:
        self._program += 1
        self._clients_copy.clear()
        self._mixed_up.clear()
        for entries in self._entries.values():
            entries[:] = [entry for entry in entries if entry.committed]

    def exchange(self, round_: Round) -> None:
        """All of a round that comes before its gets."""
        self._now += 1
        for rank in range(self._job.size):
            entries = self._entries[rank]
            entries += [Entry(put, self._program, None) for put in round_.puts if not put.ranks or rank in put.ranks]
            if round_.commits:
                entries[:] = [entry._replace(committed=entry.committed or self._now) for entry in entries]
        if round_.fence and round_.fence.collects:
            self._collect(round_.fence)

    def _collect(self, fence: Fence) -> None:
        members = fence.ranks or range(self._job.size)
        for reader in members:
            for owner in range(self._job.size):
                if owner in members:
                    self._servers_copy[self._job.node_of(reader), owner] = self._collected[reader, owner] = self._now
                    if self._shares_store and (reader, owner) in self._clients_copy:
                        self._clients_copy[reader, owner] = self._now

    def _is_visible(self, entry: Entry, reader: int, owner: int) -> bool:
        if reader == owner:
            return True
        reach = "local" if self._job.node_of(reader) == self._job.node_of(owner) else "remote"
        return bool(entry.committed) and entry.put.scope in ("global", reach)

    def _oldest_copy(self, reader: int, owner: int) -> int:
        """Notes that the reader asks for the owner's values."""
        node = self._job.node_of(reader)
        is_near = node == self._job.node_of(owner)
        at_server = self._now if is_near else self._servers_copy.setdefault((node, owner), self._now)
        return self._clients_copy.setdefault((reader, owner), at_server)

    def expect(self, reader: int, owner: int, get: Get) -> Expected:
        is_near = self._job.node_of(reader) == self._job.node_of(owner)
        for rank in range(self._job.size) if "undefined" in get.words else [owner]:
            self._oldest_copy(reader, rank)
        if "undefined" in get.words and not self._shares_store:
            self._mixed_up.add(reader)
        if get.key == "null":
            return self._expect_all(reader, owner, get)

        of_key = [entry for entry in self._entries[owner] if entry.put.key == get.key]
        visible = [entry for entry in of_key
                   if self._is_visible(entry, reader, owner) and entry.put.qualifier == get.word("qualifier")]
        history = tuple(entry.put.printed(owner) for entry in visible)
        # The Standard does not say whether a value outlives its program, or which of a key's scopes comes first.
        is_there = bool(visible) and visible[-1].program == self._program
        is_clear = len({(entry.put.scope, entry.put.qualifier) for entry in of_key}) <= 1
        is_at_hand = is_there and (is_near or self._collected.get((reader, owner), 0) >= (visible[-1].committed or 0))
        stays_near = bool({"optional", "immediate", "undefined"} & set(get.words))
        reach = "scope-local" if is_near else "scope-remote"
        in_scope = is_there and get.word("scope-") in ("", reach, f"scope-{visible[-1].put.scope}")
        harmless = {"unknown", get.word("timeout"), "immediate" * is_at_hand}

        demanded: tuple[str, ...] = ()
        if not of_key:
            demanded = FAILURES
        elif reader == owner and reader in self._mixed_up:
            pass
        elif is_there and is_clear and harmless.issuperset(get.words):
            since = self._now if reader == owner else self._oldest_copy(reader, owner)
            outdated = sum(0 < (entry.committed or 0) <= since for entry in visible[1:])
            demanded = history[outdated:]

        # libpmix waits for a neighbour's key, and stock's plugin can't look for a value without a rank.
        is_sure = is_there and is_clear and not get.word("scope-")
        if "undefined" in get.words:
            may_wait = not (is_sure and is_at_hand and visible[-1].put.scope == "global" and not is_near)
        else:
            may_wait = is_near and not is_sure
        return Expected(reader, owner, get, history, in_scope and (is_at_hand or not stays_near), demanded,
                        frozenset(entry.put.printed(owner) for entry in of_key), may_wait,
                        self._program > 1, is_near)

    def _expect_all(self, reader: int, owner: int, get: Get) -> Expected:
        entries = self._entries[owner]
        newest = {entry.put.key: entry.put for entry in entries if self._is_visible(entry, reader, owner)}

        def printed(put: Put) -> str:
            return f"{put.key.replace('%', str(owner))}={put.printed(owner)}"

        is_near = self._job.node_of(reader) == self._job.node_of(owner)
        return Expected(reader, owner, get, tuple(map(printed, newest.values())), False, (),
                        frozenset(printed(entry.put) for entry in entries), is_near and bool(get.words),
                        self._program > 1, is_near)


def expectations(job: Job, shares_store: bool) -> list[Expected]:
    """For every get of the job. Each reader's are in the order in which it makes them."""
    model = Model(job, shares_store)
    found = []
    for program in job.programs:
        model.begin_program()
        for round_ in program:
            model.exchange(round_)
            found += [model.expect(reader, owner, get)
                      for reader in round_.readers for get in round_.gets for owner in get.owners]
    return found


def settled(job: Job) -> Job:
    """The nearest job in which no get races with another, or waits unless it has asked to wait for one second."""
    model = Model(job, False)

    def settle(round_: Round, is_first: bool) -> Round:
        # A get waits for its owner's first commit.
        round_ = replace(round_, commits=round_.commits or is_first)
        # One reader's get may change what its server has for the next, unless the server has everything.
        has_all = round_.fence is not None and round_.fence.collects and not round_.fence.ranks
        if not has_all or any(get.words or get.key == "null" for get in round_.gets):
            one_a_node = {job.node_of(rank): rank for rank in round_.readers}
            round_ = replace(round_, readers=tuple(sorted(one_a_node.values())))
        model.exchange(round_)
        return replace(round_, gets=tuple(hurried(get, round_) for get in round_.gets))

    def hurried(get: Get, round_: Round) -> Get:
        may_wait = any(model.expect(reader, owner, get).may_wait for reader in round_.readers for owner in get.owners)
        if not may_wait or {"immediate", "timeout1"} & set(get.words) or get.words == ("optional",):
            return get
        return replace(get, words=("immediate", *get.words))

    programs = []
    for program in job.programs:
        model.begin_program()
        programs.append(tuple(settle(round_, place == 0) for place, round_ in enumerate(program)))
    return replace(job, programs=tuple(programs))
