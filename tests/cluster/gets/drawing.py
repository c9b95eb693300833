"""Draws a job from a seed."""

import random
from dataclasses import replace
from itertools import count
from typing import Optional

from .program import HUGE, Fence, Get, Job, Program, Put, Ranks, Round
from .standard import settled

NODES, CPUS = 3, 16

# Libraries' keys, which src/quirks/known_keys.h knows to be put once. No program puts one twice.
KNOWN_KEYS = ("btl.tcp", "pml.x", "mtl.ofi", "btl.sm", "BOOTSTRAP-1", "BOOTSTRAP-2", "BOOTSTRAP-3", "BOOTSTRAP-4",
              "-allgather-5-%", "-allgather-shm-6-%", "LCI_BOOTSTRAP_7_%", "GNE8-%")
OTHER_KEYS = ("a", "b", "c", "r%")
ABSENT_KEYS = ("nobody", "nobody", "btl.nobody", "BOOTSTRAP-0")

# The share of jobs in which a key may change its size. Under stock, libpmix 4's shared store then loses values, so the
# Standard judges.
SHARE_THAT_RESIZES = 0.08

# Each table gives a choice its weight.
LAYOUTS = {(1, 1): 1, (1, 3): 4, (1, 8): 14, (1, 16): 1, (2, 1): 4, (2, 2): 10, (2, 4): 10, (2, 6): 6, (3, 1): 2,
           (3, 2): 2, (3, 3): 4}
HUGE_LAYOUTS = {(1, 16): 2, (2, 2): 2, (2, 16): 1}
PROBE_LAYOUTS = {(1, 8): 3, (2, 5): 1}
TYPES = {"bytes100": 12, "string20": 6, "int": 4, "bytes0": 1, "string0": 1, "bytes70000": 1, "string9000": 1,
         "array40": 1, "infos12": 1, "bool": 1, "byte": 1, "short": 1, "unsigned": 1, "long": 1, "size": 1, "pid": 1,
         "rank": 1, "double": 1, "timeval": 1, "proc": 1}
SCOPES = {"global": 6, "local": 2, "remote": 2, "internal": 1}
DIRECTIVES = {"optional": 4, "immediate": 5, "timeout3": 2, "scope-global": 2, "scope-local": 1, "scope-remote": 2,
              "refresh": 3, "norefresh": 2, "unknown": 2}


class Dice(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def weighted(self, table):
        return self.choices(list(table), list(table.values()))[0]


class Author:
    """Each job has a few habits, since a job that did everything would leave every short cut in its first round."""

    def __init__(self, seed: int) -> None:
        dice = self._dice = Dice(seed)
        self._versions = count(10)  # Stamps of four digits pack to the same size.
        self._types: dict[str, str] = {}
        self._resizes = dice.chance(SHARE_THAT_RESIZES)
        self._is_huge = dice.chance(0.025)
        self._is_probe = not self._is_huge and dice.chance(0.3)
        nodes, per_node = dice.weighted(HUGE_LAYOUTS if self._is_huge else PROBE_LAYOUTS if self._is_probe else LAYOUTS)
        self._job = Job(nodes, per_node, nodes > 1 and dice.chance(0.25), dice.chance(0.25), ())
        self._ranks = tuple(range(self._job.size))
        self._known = dice.weighted({1: 4, 0.5: 4, 0: 2})
        self._odd_puts = dice.weighted({0: 6, 0.4: 4}) * (not self._is_huge)
        self._odd_gets = dice.weighted({0: 4, 0.25: 3, 0.7: 3}) * (not self._is_huge)
        self._odd_fences = dice.weighted({0: 4, 0.3: 4, 0.8: 2})
        self._other_keys = dice.sample(OTHER_KEYS, dice.choice([1, 1, 2, 4]))
        # A fault of a cache shows when the same rank comes back to the same owner.
        self._usual_readers = self._one_a_node()
        self._usual_owner = dice.choice(self._ranks[self._job.size // 2:])

    def job(self) -> Job:
        dice = self._dice
        programs = [self._probe() if self._is_probe else self._program(dice.randint(1, 4))]
        if self._is_huge:
            programs = [self._with_huge_value(programs[0])]
        elif dice.chance(0.3):
            is_same = self._is_probe or dice.chance(0.6)
            programs.append(self._again(programs[0]) if is_same else self._program(dice.randint(1, 3)))
        return settled(replace(self._job, programs=tuple(programs)))

    def _program(self, length: int) -> Program:
        puts: list[Put] = []
        rounds = []
        for _ in range(length):
            before = len(puts)
            for _ in range(self._dice.weighted({0: bool(puts), 1: 12, 2: 4, 3: 1})):
                puts.append(self._put(puts))
            rounds.append(Round(tuple(puts[before:]), not self._dice.chance(self._odd_puts / 4), self._fence(),
                                self._readers(), self._gets(puts, is_last=len(rounds) == length - 1)))
        return tuple(rounds)

    def _probe(self) -> Program:
        """One reader sweeps, so that it may be sent values ahead, and later comes back for each key of one rank."""
        dice = self._dice
        known_keys = iter(dice.sample(KNOWN_KEYS, 4))
        # Known keys alone, one key that is put anew, or both in turn.
        habit = dice.weighted({"kkkk": 3, "oooo": 2, "okok": 4, "koko": 1, "kkoo": 1})
        keys = [next(known_keys) if kind == "k" else self._other_keys[0] for kind in habit[:dice.choice([2, 3, 3, 4])]]
        rounds: list[Round] = []
        for place, key in enumerate(keys):
            sweep = dice.choice([self._ranks, self._ranks, self._ranks[:5]])
            choices = {(Get(key, sweep),): 2 if place else 6, (Get(key, (dice.choice(self._ranks),)),): 3 * bool(place),
                       (): 2 * (place < len(keys) - 1)}
            if place >= 2:
                choices[tuple(Get(old, (self._usual_owner,)) for old in keys[1:place + 1])] = 12
            is_unread = bool(rounds) and not rounds[-1].gets
            fence = None if dice.chance(0.6 if is_unread else 0.05) else Fence(collects=True)
            rounds.append(Round((Put(key, "int", next(self._versions)),), True, fence, self._usual_readers,
                                dice.weighted(choices)))
        return tuple(rounds)

    def _again(self, program: Program) -> Program:
        return tuple(replace(round_, puts=tuple(replace(put, version=next(self._versions)) for put in round_.puts))
                     for round_ in program)

    def _with_huge_value(self, program: Program) -> Program:
        place, owner = self._dice.randrange(len(program)), self._usual_owner
        put = Put(self._dice.choice(["huge", "BOOTSTRAP-huge"]), HUGE, next(self._versions), ranks=(owner,))
        round_ = replace(program[place], puts=(*program[place].puts, put), readers=self._one_a_node(everywhere=True),
                         gets=(*program[place].gets, Get(put.key, (owner,))))
        return (*program[:place], round_, *program[place + 1:])

    def _some_ranks(self) -> Ranks:
        return tuple(sorted(self._dice.sample(self._ranks, self._dice.randint(1, self._job.size))))

    def _put(self, earlier: list[Put]) -> Put:
        dice = self._dice
        keys = self._other_keys
        if dice.chance(self._known):
            keys = [key for key in KNOWN_KEYS if all(put.key != key for put in earlier)]
        key, type_ = dice.choice(keys), dice.weighted(TYPES)
        put = Put(key, type_ if self._resizes else self._types.setdefault(key, type_), next(self._versions))
        if dice.chance(self._odd_puts):
            put = replace(put, scope=dice.weighted(SCOPES),
                          qualifier=dice.weighted({"": 4, "qualifier1": 1, "qualifier2": 1}),
                          ranks=self._some_ranks() if dice.chance(0.25) else None)
        return put

    def _fence(self) -> Optional[Fence]:
        dice = self._dice
        if not dice.chance(self._odd_fences):
            return Fence(collects=True)
        if dice.chance(0.35):
            return None
        return Fence(dice.chance(0.6), dice.chance(0.6), self._some_ranks() if dice.chance(0.45) else None)

    def _one_a_node(self, everywhere: bool = False) -> Ranks:
        nodes = range(self._job.nodes if everywhere or self._dice.chance(0.5) else 1)
        return tuple(sorted(self._dice.choice([rank for rank in self._ranks if self._job.node_of(rank) == node])
                            for node in nodes))

    def _readers(self) -> Ranks:
        if self._dice.chance(0.75):
            return self._usual_readers
        return self._ranks if self._job.size <= 9 and self._dice.chance(0.5) else self._one_a_node()

    def _owners(self) -> Ranks:
        dice, ranks = self._dice, self._ranks
        start = dice.choice(ranks)
        orders = [(ranks, 4), (ranks[::-1], 1), (ranks[start:] + ranks[:start], 1), (ranks[:dice.randint(4, 6)], 3),
                  (tuple(dice.sample(ranks, dice.randint(1, len(ranks)))), 2), ((start,), 2),
                  ((self._usual_owner,), 4), (self._usual_readers[:1], 1)]
        return dice.choices(*zip(*orders))[0]

    def _gets(self, puts: list[Put], is_last: bool) -> tuple[Get, ...]:
        dice = self._dice
        gets: list[Get] = []
        for left in reversed(range(dice.weighted({0: 3 * (not is_last), 1: 8, 2: 6, 3: 2}))):
            put = puts[-1] if dice.chance(0.3 if left else 0.8) else dice.choice(puts)
            owners = gets[-1].owners if gets and dice.chance(0.5) else self._owners()
            get = Get(put.key, owners, (put.qualifier,) if put.qualifier and dice.chance(0.7) else ())
            gets.append(self._odd(get) if dice.chance(self._odd_gets) else get)
        return tuple(gets)

    def _odd(self, get: Get) -> Get:
        dice = self._dice
        # One of each kind, so that no two contradict each other.
        drawn = [dice.weighted(DIRECTIVES) for _ in range(dice.weighted({1: 5, 2: 4, 3: 1}))]
        words = tuple({word.removeprefix("no").partition("-")[0]: word for word in drawn}.values())
        seldom = words if dice.chance(0.4) else ()
        kind = dice.weighted({"directives": 28, "null": 6, "absent": 5, "undefined": 12 * ("%" in get.key), "wait": 1})
        if kind == "null":
            return Get("null", get.owners, seldom)
        if kind == "absent":
            return Get(dice.choice(ABSENT_KEYS), (dice.choice(get.owners),), seldom)
        if kind == "wait":
            return Get(dice.choice(ABSENT_KEYS), get.owners[:1], ("timeout1",))
        if kind == "undefined":  # There is no rank to refresh.
            return replace(get, words=(*(word for word in seldom if word != "refresh"), *get.words, "undefined"))
        return replace(get, words=words + get.words)


def draw(seed: int) -> Job:
    return Author(seed).job()
