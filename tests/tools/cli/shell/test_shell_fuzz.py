"""Damaged statements get an answer or a clear error. TROUPE_SEEDS asks for more of them."""

import os
import random
import re

import pytest

# None of these reads or writes a file, connects to an address or leaves the shell.
START = 'a = [[1.5, 2.0]]; v = variable([1.0]); f(x) = x + 1; g = group("CPU:0", "CPU:1")'
STATEMENTS = [
    "b = MatMul(a, a, transpose_b=true) @ /job:localhost/task:0/device:CPU:1",
    "p, q = TopKV2([[1, 5], [2, 3]][::-1, ...], k=1)",
    "h(x, y) = Relu(x * 2 - y) @ CPU:1, not x < .5e1 and y >= -1",
    "v += float32(7 // 2 % 3) ** 2; v.shape[0]",
    "time ConcatV2([a, f(a), [[3, 4]]], 0)[1:, (0)]",
    "trace StringJoin('a\\x41\\n', \"b#;\", separator='')  # note",
    'g.all_reduce(a, 2 * a, reduction="mean")[1].device',
    "async w = EnsureShape(Cast(a, DstT=int8), shape=(1, -1,)); jobs; cancel 1, 2; sync",
    "policy placement warn; step start; help Neg; functions; names; del b",
]
TOKEN = re.compile(r"\w+|.")
PIECES = sorted({piece for each in STATEMENTS for piece in TOKEN.findall(each)})
PIECES += [
    "é",
    "“",
    "\xa0",
    "\ufeff",
    "9223372036854775807",
    "1e999",
    "nan",
    "[]",
    "()",
    "_",
    "\\x",
]


def damaged(chance):
    pieces = TOKEN.findall(chance.choice(STATEMENTS))
    for _ in range(chance.choice([0, 1, 1, 1, 2, 3, 12])):
        first = chance.randrange(len(pieces) + 1)
        taken = chance.choice([0, 1, 1, 3])
        other = TOKEN.findall(chance.choice(STATEMENTS))
        start = chance.randrange(len(other))
        pieces[first : first + taken] = chance.choice(
            [[], [chance.choice(PIECES)], other[start : start + 5], pieces[first : first + 2] * 9]
        )
    return "".join(pieces)[:200]


@pytest.mark.parametrize("seed", range(int(os.environ.get("TROUPE_SEEDS", "1"))))
def test_damaged_statements_never_end_the_shell(terminal, tmp_path, seed):
    chance = random.Random(seed)
    # Without a home it saves no history, which would take most of the time.
    prompt = terminal("--cpu-devices=2", "--threads=1", HOME=str(tmp_path / "absent"))
    errors = 0
    for turn in range(1500):
        if turn % 50 == 0:
            prompt(f"cancel; sync; policy silent; {START}")
        text = damaged(chance)
        lines = prompt(text)
        while prompt.is_within_brackets():
            lines += prompt(chance.choice(")]") * 9)
        for i, line in enumerate(lines):
            if not line.startswith("error: "):
                continue
            errors += 1
            assert not line.startswith(("error: Internal", "error: Unknown")), text
            assert re.fullmatch(r" +\^~*", lines[i + 2]), text
    assert 500 < errors < 1400
    assert prompt("6 * 7")[1] == "42"
