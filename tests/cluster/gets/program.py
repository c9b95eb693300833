"""A job that puts and gets, its command, and simpler ones. programs/pmix_values.h explains the words."""

import shlex
from dataclasses import dataclass, replace
from typing import Iterator, Optional, TypeVar

Ranks = tuple[int, ...]
Item = TypeVar("Item")

HUGE = f"bytes{5 << 20}"  # more than a segment of libpmix 4's shared store


def spell(ranks: Ranks) -> str:
    runs: list[list[int]] = []
    for rank in ranks:
        if runs and runs[-1][-1] == rank - 1:
            runs[-1][1:] = [rank]
        else:
            runs.append([rank])
    return ",".join("-".join(map(str, run)) for run in runs)


def only(ranks: Optional[Ranks], action: str) -> str:
    return f"{spell(ranks)}:{action}" if ranks else action


def each_dropped(items: tuple[Item, ...]) -> Iterator[tuple[Item, ...]]:
    return (items[:place] + items[place + 1:] for place in range(len(items)))


def shorter(ranks: Ranks) -> Iterator[Ranks]:
    if len(ranks) > 3:
        yield from (ranks[:len(ranks) // 2], ranks[len(ranks) // 2:])
    if len(ranks) > 1:
        yield from (ranks[:-1], ranks[1:])


@dataclass(frozen=True)
class Put:
    key: str
    type: str
    version: int
    scope: str = "global"
    qualifier: str = ""
    ranks: Optional[Ranks] = None  # all

    def __str__(self) -> str:
        words = ",".join(word for word in (self.scope, self.qualifier) if word not in ("global", ""))
        return only(self.ranks, f"store={self.key}/{self.type}:{self.version}/{words}".rstrip("/"))

    def printed(self, owner: int) -> str:
        """What a get of this value prints."""
        is_empty = self.type in ("string0", "bytes0")
        stamp = 0 if is_empty else 100 * self.version + owner
        return f"{self.type}:{stamp & {'bool': 1, 'byte': 255}.get(self.type, stamp)}"

    def simpler(self) -> Iterator["Put"]:
        yield from (replace(self, scope="global"), replace(self, qualifier=""))


@dataclass(frozen=True)
class Fence:
    collects: bool
    blocks: bool = True
    ranks: Optional[Ranks] = None  # all

    def actions(self) -> list[str]:
        call = "i" * (not self.blocks) + ("collect" if self.collects else "fence")
        call += f"={spell(self.ranks)}" if self.ranks else ""
        return [only(self.ranks, action) for action in [call] + ["wait"] * (not self.blocks)]


@dataclass(frozen=True)
class Get:
    key: str
    owners: Ranks
    words: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"get={self.key}/{spell(self.owners)}/{','.join(self.words)}".rstrip("/")

    def word(self, prefix: str) -> str:
        return next((word for word in self.words if word.startswith(prefix)), "")

    def simpler(self) -> Iterator["Get"]:
        yield from (replace(self, owners=owners) for owners in shorter(self.owners))
        yield from (replace(self, words=words) for words in each_dropped(self.words))


@dataclass(frozen=True)
class Round:
    """Every put and fence of a round ends before its first get, and every get before the next round."""

    puts: tuple[Put, ...]
    commits: bool
    fence: Optional[Fence]
    readers: Ranks
    gets: tuple[Get, ...]

    def actions(self) -> list[str]:
        actions = [*map(str, self.puts), *["commit"] * self.commits, *(self.fence.actions() if self.fence else [])]
        if not self.fence or self.fence.ranks:
            actions.append("meet")
        return actions + [only(self.readers, str(get)) for get in self.gets] + ["meet"] * bool(self.gets)

    def smaller(self) -> Iterator["Round"]:
        if len(self.gets) > 1:
            yield replace(self, gets=())
        yield from (replace(self, gets=gets) for gets in each_dropped(self.gets))
        yield from (replace(self, puts=puts) for puts in each_dropped(self.puts))
        if self.gets:
            yield from (replace(self, readers=readers) for readers in shorter(self.readers))

    def simpler(self) -> Iterator["Round"]:
        for place, get in enumerate(self.gets):
            yield from (replace(self, gets=(*self.gets[:place], new, *self.gets[place + 1:])) for new in get.simpler())
        for place, put in enumerate(self.puts):
            yield from (replace(self, puts=(*self.puts[:place], new, *self.puts[place + 1:])) for new in put.simpler())
        yield replace(self, commits=True)
        if self.fence:
            yield from (replace(self, fence=fence) for fence in (None, Fence(self.fence.collects)))


Program = tuple[Round, ...]


@dataclass(frozen=True)
class Job:
    nodes: int
    per_node: int
    cyclic: bool
    large: bool
    programs: tuple[Program, ...]  # which each task runs in a row

    @property
    def size(self) -> int:
        return self.nodes * self.per_node

    def node_of(self, rank: int) -> int:
        return rank % self.nodes if self.cyclic else rank // self.per_node

    def command(self, mpi_type: str) -> str:
        scripts = [" ".join(["pmix_script init", *(action for round_ in program for action in round_.actions()),
                             "finalize"]) for program in self.programs]
        # libpmix fails a fence if a neighbour's last program closes its socket meanwhile, under any plugin.
        task = scripts[0] if len(scripts) == 1 else f"sh -c {shlex.quote(' meet && '.join(scripts))}"
        return ("SLURM_PMIX_MAX_DESCRIBED_RANKS=0 " * self.large + f"srun --mpi={mpi_type} -K -N{self.nodes} "
                f"-n{self.size} --ntasks-per-node={self.per_node} -m {'cyclic' if self.cyclic else 'block'} {task}")

    def _with_program(self, place: int, program: Program) -> "Job":
        return replace(self, programs=(*self.programs[:place], program, *self.programs[place + 1:]))

    def _resized(self, nodes: int, per_node: int) -> "Job":
        def within(ranks: Ranks) -> Ranks:
            return tuple(dict.fromkeys(rank % (nodes * per_node) for rank in ranks))

        def members(ranks: Optional[Ranks]) -> Optional[Ranks]:
            return ranks and tuple(sorted(within(ranks)))

        def fitted(round_: Round) -> Round:
            return Round(tuple(replace(put, ranks=members(put.ranks)) for put in round_.puts), round_.commits,
                         round_.fence and replace(round_.fence, ranks=members(round_.fence.ranks)),
                         tuple(sorted(within(round_.readers))),
                         tuple(replace(get, owners=within(get.owners)) for get in round_.gets))

        programs = tuple(tuple(map(fitted, program)) for program in self.programs)
        return replace(self, nodes=nodes, per_node=per_node, programs=programs)

    def _with_numbers(self) -> "Job":
        def plain(round_: Round) -> Round:
            return replace(round_, puts=tuple(replace(put, type="int") for put in round_.puts))

        return replace(self, programs=tuple(tuple(map(plain, program)) for program in self.programs))

    def simpler(self) -> Iterator["Job"]:
        """The largest steps first. Some of them equal this job."""
        yield from (replace(self, programs=programs) for programs in each_dropped(self.programs) if programs)
        for place, program in enumerate(self.programs):
            yield from (self._with_program(place, rounds) for rounds in each_dropped(program))
        for nodes, per_node in ((self.nodes - 1, self.per_node), (self.nodes, self.per_node // 2),
                                (self.nodes, self.per_node - 1)):
            if nodes and per_node:
                yield self._resized(nodes, per_node)
        yield from (replace(self, large=False), replace(self, cyclic=False), self._with_numbers())
        for changes in (Round.smaller, Round.simpler):
            for place, program in enumerate(self.programs):
                for at, round_ in enumerate(program):
                    yield from (self._with_program(place, (*program[:at], new, *program[at + 1:]))
                                for new in changes(round_))
