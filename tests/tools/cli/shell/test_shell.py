"""The shell's language and commands, through -c, scripts and pipes."""

import re
import subprocess

import numpy as np
import pytest
from program import ROOT


def numbers(lines):
    return [float(each) for each in re.findall(r"-?[\d.]+(?:e[-+]\d+)?", " ".join(lines))]


def test_an_op_takes_attributes_and_its_result_has_a_heading(shell):
    text = "a = [[1.5, 2.0]]; MatMul(a, a, transpose_b=true)"
    assert shell(text) == ["float32[1,1] on CPU:0", "[[6.25]]"]


def test_operators_and_subscripts_are_pythons(shell):
    rows = [[1.0, -2.0, 3.0], [4.0, 5.0, -6.0]]
    cases = """
        a + 2 * a - 1;  -a ** 2;  2 ** -a[0];  a / 4 % 1;  a // 2;  1 - a - a;  (1 - a) * [1, 2, 3]
        a > 1;  a <= a[0];  a != 3;  a[1];  a[-1, -1];  a[:, ::2];  a[..., 1:];  a[::-1, :-1]
        a[[1, 0, 1]];  2 ** 3 ** 2;  -7 // 2;  -7 % 3;  7.5 % -2;  1 / 8;  2 ** -1;  1 < 1.5
        not 1 > 2 and 3 > 4 or 1 == 1;  .5e1 + 1.;  2 ** 40
    """
    cases = [each.strip() for each in re.split("[;\n]", cases) if each.strip()]
    wanted = [str(eval(each, {"a": np.array(rows, np.float32)})) for each in cases]
    assert "\n".join(shell.values(f"a = {rows};" + ";".join(cases))) == "\n".join(wanted)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_literals_take_the_dtype_that_their_place_asks_for(shell, mode):
    cases = {
        "[1, 2]": "int32[2]",
        "[1, 2.5]": "float32[2]",
        "3000000000": "int64[]",
        "[[true], [false]]": "bool[2,1]",
        '["a", "b"]': "string[2]",
        "d * 2": "float64[1,1]",
        "n = 2; d + [n, n]": "float64[1,2]",
        "MatMul(d, [[1, 2]])": "float64[1,2]",
        "Maximum(0, d)": "float64[1,1]",
        "[d[0, 0], 1]": "float64[2]",
        "Range(0, 1, 0.25)": "float32[4]",
        "Fill((2, 3), 1.0)": "float32[2,3]",
        "Reshape(d, [])": "float64[]",
        "uint8(d)": "uint8[1,1]",
        "complex64([1, 2])": "complex64[2]",
        "d.dtype(1)": "float64[]",
    }
    lines = shell(f"{mode}; d = float64([[0.1]]);" + ";".join(cases))
    assert [line.split()[0] for line in lines if " on " in line] == list(cases.values())
    assert shell.values("float64(0.1) == float64(1) / 10") == ["True"]


def test_ops_take_names_lists_and_every_kind_of_attribute(shell):
    cases = {
        "Sum(axis=0, input=x)": "3.0",
        "ConcatV2([x, x], 0)": "[ 4. -1.  4. -1.]",
        "ConcatV2(x, [0], 0)": "[ 4. -1.  0.]",
        "AddN(Split(0, x, num_split=2))": "[3.]",
        "DynamicStitch([[1], [0]], [[5], [6]])": "[6 5]",
        "LeakyRelu(x, alpha=2)": "[ 4. -2.]",
        "Bucketize(x, boundaries=[0, 1])": "[2 0]",
        "EnsureShape(x, shape=[-1])": "[ 4. -1.]",
        "Cast(x, DstT=int8)": "[ 4 -1]",
        's = [1, 1, 1, 1]; Conv2D([[[[3.]]]], [[[[2]]]], strides=s, padding="SAME")': "[[[[6.]]]]",
        'StringJoin("a#", "b;\\x21", separator="\\t")': "b'a#\\tb;!'",
        "TopKV2(x, 1).indices": "[0]",
        "v, i = TopKV2(-x, 1); v": "[1.]",
        "_ * 2": "[2.]",
    }
    assert shell.values("x = [4.0, -1.0];" + ";".join(cases)) == list(cases.values())


def test_tables_and_lists_are_values_with_only_a_heading(shell):
    text = """
        t = MutableHashTableV2(key_dtype=int32, value_dtype=float32); t
        LookupTableInsertV2(t, [1], [2.5]); LookupTableFindV2(t, 1, 0.0)
        l = TensorListFromTensor([1.0, 2.0], -1); l; TensorListLength(l)
    """
    lines = [line.removesuffix(" on CPU:0") for line in shell(text)]
    assert lines == ["resource[]", "float32[]", "2.5", "variant[]", "int32[]", "2"]


def test_variables_change_and_functions_see_them(shell):
    text = """
        v = variable([1.0, 2.0]); before = v * 1
        f(x) = v * x + 1
        v += 1; v -= [0, 2]; f(2.0); before
        bump(x) = AssignAddVariableOp(v, x)
        assign(v, 0); bump([3.0, 4.0]); v
        f(x, y) = x + y, x - y
        f(3, 1)[1]
        functions; del f; functions
    """
    lines = shell.values(text)
    assert lines[:4] == ["[5. 3.]", "[1. 2.]", "[3. 4.]", "2"]
    assert [line.split()[:3] for line in lines[4:]] == [
        ["FUNCTION", "INPUTS", "OUTPUTS"],
        ["bump", "1", "0"],
        ["f", "2", "2"],
        ["FUNCTION", "INPUTS", "OUTPUTS"],
        ["bump", "1", "0"],
    ]


def test_arrays_are_loaded_and_saved(shell, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(6, dtype=np.int16).reshape(2, 3))
    shell(f"""
        x = load("{tmp_path}/x.npy")
        save("{tmp_path}/y.npy", x * 2)
        save("{tmp_path}/all.npz", TopKV2([1.0, 5.0], 1), first=x[0])
    """)
    np.testing.assert_equal(np.load(tmp_path / "y.npy"), [[0, 2, 4], [6, 8, 10]])
    assert np.load(tmp_path / "y.npy").dtype == np.int16
    saved = {key: value.tolist() for key, value in np.load(tmp_path / "all.npz").items()}
    assert saved == {"values": [5], "indices": [1], "first": [0, 1, 2]}
    assert shell.values(f'load("{tmp_path}/all.npz", "first")') == ["[0 1 2]"]


@pytest.mark.parametrize("call", ["m(x)", "m.serve(x=x).output_0", 'm["serve"](x)[0]', "f(x)"])
def test_a_model_gives_tensorflows_answer(shell, models, tmp_path, call):
    shell(f"""
        m = load_model("{models}/residual"); x = load("{models}/residual/x.npy")
        f(x) = m(x)
        save("{tmp_path}/y.npy", {call})
    """)
    np.testing.assert_allclose(
        np.load(tmp_path / "y.npy"), np.load(models / "residual/y.npy"), 1e-5
    )


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_training_step_changes_the_models_variables(shell, models, mode):
    folder = models / "classifier"
    lines = shell.values(f"""
        m = load_model("{folder}"); x = load("{folder}/x.npy"); y = load("{folder}/labels.npy")
        {mode}
        first = m.train(x=x, labels=y)
        m.train(y, x).loss; first
    """)
    np.testing.assert_allclose(numbers(lines), np.load(folder / "losses.npy")[[1, 0]], 1e-4)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_reduction_without_an_axis_takes_all(shell, mode):
    cases = {
        "Sum(x)": "10.0",
        "Mean(x * 2, keep_dims=true)": "[[5.]]",
        "Max(input=x) + Min(x) + Prod(x)": "29.0",
        "EuclideanNorm([[3.0], [4.0]])": "5.0",
        "All(x > 1)": "False",
        "Any(x > 3)": "True",
        "ArgMax(x)": "2",
        "ArgMin(x)": "0",
        'ReduceJoin([["a", "b"], ["c", "d"]], separator="-")': "b'a-b-c-d'",
        "Sum(7)": "7",
        "Sum(x[:0])": "0.0",
        "f(x)": "2.5",
        "f([2.0])": "2.0",
        "Sum(x, 0)": "[5. 5.]",
    }
    start = f"{mode}; x = [[1.0, 2.0], [4.0, 3.0]] * 1; f(y) = Mean(y)"
    lines = shell.values("; ".join([start, *cases]))
    assert [line for line in lines if not line.startswith("job")] == list(cases.values())
    assert "Sum needs 'input'" in shell.error("Sum(axis=0)")[0]


def test_a_model_shows_its_signatures_and_variables(shell, models):
    lines = shell(f'm = load_model("{models}/basics"); m; _ = m.assign([7, 8, 9]); variables(m)')
    assert "collatz(n: int32[]) -> steps: int32[]" in lines
    assert any("cannot run" in line and "ReadFile" in line for line in lines)
    assert "[7. 8. 9.]" in lines


def test_any_tensors_of_a_frozen_graph_can_be_chosen(shell, troupe, models, tmp_path):
    graph = models.parent / "formats/frozen.pb"
    np.save(tmp_path / "x.npy", np.float32([[1, 2]]))
    wanted = troupe("run", graph, f"--input=x={tmp_path}/x.npy", "--output=y=-").splitlines()[1:]
    lines = shell.values(f'm = load_model("{graph}", outputs="y:0"); m(x=[[1, 2]])["y:0"]')
    assert numbers(lines) == pytest.approx(numbers(wanted))


def test_a_device_places_all_that_is_before_it(shell):
    cases = ["a @ CPU:1", "a * 2 + 1 @ cpu:1", "(a @ CPU:1) + 1", '1 @ "CPU:1"', "f(a) @ CPU:1"]
    cases += ["variable(a) @ CPU:1", "_ * 2", "Unpack(a, num=1)[0] @ /device:CPU:1"]
    lines = shell("a = [1.0]; f(x) = x + 1;" + ";".join(cases), "--cpu-devices=2")
    assert [line[-1] for line in lines if " on CPU" in line] == list("11011101")


def test_policies_decide_about_inputs_on_other_devices(troupe, shell):
    start = "a = [1.0] @ CPU:1; policy"
    assert "runs on" in shell.error(f"{start} explicit_only; a + a", "--cpu-devices=2")[0]
    assert shell.values(f"{start} explicit_only; a @ CPU:0", "--cpu-devices=2") == ["[1.]"]
    text = f"{start} placement warn; policy mirroring all; -a; policy"
    status, stdout, stderr = troupe.finish("shell", "--cpu-devices=2", "-c", text)
    assert (status, stderr[:12]) == (0, "warning: Neg")
    settings = [line.split()[:2] for line in stdout.splitlines()[2:]]
    assert settings == [["placement", "warn"], ["mirroring", "all"]]


def test_jobs_queue_and_can_be_cancelled(shell, never):
    lines = shell.values(f"""
        v = variable(1.0); async
        x = {never}
        y = v * 2
        jobs; cancel 1; y; jobs
        v += 1; sync; v; jobs
    """)
    states = [line.split()[1] for line in lines if re.match(r"\d ", line)]
    assert states == ["running", "queued", "cancelled", "done"]
    assert lines[3] == "2.0"
    assert lines[-2:] == ["2.0", "no jobs"]


@pytest.mark.parametrize("ending", ["; sync; 1", ""])
def test_a_jobs_failure_ends_a_script_and_names_its_statement(shell, ending):
    error = shell.error(f"v = variable([1.0]); async; a = v + 1; v += [1, 2]{ending}")
    assert error[0].startswith("error: InvalidArgument: job 2, v += [1, 2]: ")


def test_a_write_that_a_cancelled_job_takes_along_is_reported(shell, never):
    error = shell.error(f"v = variable(1.0); async; x = {never}; v += 1; cancel 1; sync")
    assert error[0].startswith("error: Cancelled: job 2, v += 1")


def test_a_call_ends_by_the_timeout(shell, never):
    assert shell.error(f"timeout 0.05; {never}")[0].startswith("error: DeadlineExceeded")
    assert shell("timeout", "--timeout=7.5") == ["7.5 s"]


def test_steps_nest(shell):
    lines = shell("step start; step start; step; step end; step; step end; step")
    assert lines == ["2 steps open", "1 step open", "no step is open"]
    assert shell.error("step end")[0].startswith("error: FailedPrecondition")


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_time_and_trace_run_their_statement(shell, mode):
    lines = shell(f"""
        {mode}; a = Fill([8, 8], 1.0); f(x) = Softmax(MatMul(x, x) @ CPU:1) @ CPU:0
        time b = f(a); trace b = f(a); b[0, 0]
    """, "--cpu-devices=2")  # fmt: skip
    text = "\n".join(lines)
    assert re.fullmatch(r"time: [\d.]+ [mu]?s", lines[0])
    assert re.search(r"^f .* on CPU:0, \d+ on CPU:1$", text, re.M)
    assert re.search(r"s +CPU:1 +MatMul .*\n.*s +CPU:0 +Softmax ", text)
    assert lines[-1] == "0.125"


def test_help_covers_the_commands_and_every_op(shell):
    commands = (ROOT / "docs/shell.md").read_text().split("## Commands")[1].split("\n#")[0]
    assert "| `connect " in commands
    overview = "\n".join(shell("help"))
    for command in re.findall(r"^\| `([a-z]+)[ `]", commands, re.M):
        assert f"\n  {command} " in overview
    rows = [line.split() for line in shell("help MatMul")]
    assert rows[0] == ["MatMul(a,", "b)"]
    assert ["transpose_b", "bool", "default", "false"] in rows
    assert "Conv2D" in " ".join(shell("help conv")).split()
    ops = " ".join(shell("help ops")).split()
    listed = (ROOT / "docs/ops.md").read_text().split("## The list")[1]
    assert sorted(ops) == sorted(re.findall(r"\w+", listed))
    pages = "\n".join(shell(";".join(f"help {op}" for op in ops)))
    assert re.findall(r"^(\w+)\(", pages, re.M) == ops


MISTAKES = [
    ("b = Matmul(a, a)", "Matmul", "NotFound: there is no op or function", "did you mean MatMul?"),
    ("top_k(a, 1)", "top_k", "no op or function 'top_k'", "TopKV2"),
    ("MatMul(a, a, transposeb=true)", "transposeb", "no attribute", "did you mean transpose_b?"),
    ("MatMul(a, a, transpose_b=1)", "1", "expected true or false, got an integer", None),
    ("MatMul(a)", "MatMul", "MatMul needs 'b'", "it is MatMul(a, b)"),
    ("Neg(a, 7)", "7", "Neg takes 1 argument", "it is Neg(x)"),
    ("1 + MatMul(a, a)", "MatMul", "InvalidArgument", None),
    ("a + [1, 2, 3]", "+", "InvalidArgument", None),
    ("weights = 1; 2 * wieghts", "wieghts", "no name 'wieghts'", "did you mean weights?"),
    ("b = a; a @ b", "b", "'b' is not a device", "MatMul(a, b)"),
    ("a @ GPU:7", "GPU:7", "no device", "'devices' lists them"),
    ("a @ CPU:0 + 1", "+", "a device comes last", "brackets"),
    ("conect localhost:1", "conect", "no command 'conect'", "did you mean connect?"),
    ("devcies", "devcies", "no name", "did you mean devices?"),
    ("nodes all", "all", "unexpected 'all'", "it is: nodes"),
    ("time = 3", "time", "is a command", None),
    ("policy wran", "wran", "no policy", "did you mean warn?"),
    ("cancel 4", "4", "no job 4", None),
    ("x = [[1, 2], [3]]", "[[1, 2], [3]]", "one row has 2 items, but another has 1", None),
    ("int32(a) * 0.5", "*", "expected int32", "nothing converts by itself"),
    ("[1 2]", "2", "expected ',' or ']'", None),
    ("a ^ 2", "^", "unexpected '^'", "a ** b"),
    ('"é漢" + 12ab', "12ab", "not a number", None),
    ("load(“x”)", "“", "unexpected", "plain quotes"),
    ("a[0] = 1", "a[0]", "expected a name", "never changes"),
    ("uint8(300)", "300", "InvalidArgument", None),
    ("2 ** 64", "**", "does not fit 64 bits", None),
    ('load("absent.npy")', '"absent.npy"', "NotFound", None),
]


def test_an_error_has_a_caret_and_a_suggestion(terminal):
    prompt = terminal()
    prompt("a = [[1.5, 2.0]]")
    for text, blamed, message, hint in MISTAKES:
        error, source, caret, *rest = prompt(text)
        assert error.startswith("error: "), text
        assert message in error
        columns = source.replace("漢", "漢漢")
        assert columns[caret.index("^") : len(caret)] == blamed
        assert hint in rest[0] if hint else not rest, text


def test_a_bracket_that_is_never_closed_is_blamed(shell):
    assert shell.error("x = Neg([1,\n2]")[1:] == ["  x = Neg([1,", "         ^"]


SCRIPT = '# Sums; "quoted\na = [[1, 2],  # first\n\t[3, 4]]\n\n\tb = a + 1; b[1]\n"x;#y"\n'
SAVED = {
    "plain": SCRIPT.encode(),
    "windows": SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"),
    "returns": SCRIPT.replace("\n", "\r").encode(),
    "no last newline": SCRIPT.rstrip().encode(),
    "from a web page": SCRIPT.replace(" ", "\xa0").encode(),
    "latin-1 comment": f"#!/usr/bin/troupe shell\n# é\n{SCRIPT}".encode("latin-1"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_script_works_however_it_was_saved(troupe, tmp_path, form):
    (tmp_path / "script").write_bytes(SAVED[form])
    wanted = "int32[2] on CPU:0\n[4 5]\nstring[] on CPU:0\nb'x;#y'\n"
    assert troupe("shell", tmp_path / "script") == wanted


def test_input_stops_at_the_first_error_and_names_its_line(troupe, tmp_path):
    text = "1\r\n\r\nx = [1,\r\n  oops]\r\n2\r\n"
    (tmp_path / "script").write_bytes(text.encode())
    for name, flags in {"stdin": [], "script": ["script"]}.items():
        command = [troupe.program, "shell", *flags]
        ended = subprocess.run(
            command, input=text, capture_output=True, text=True, cwd=tmp_path, timeout=120
        )
        assert (ended.returncode, ended.stdout) == (1, "int32[] on CPU:0\n1\n")
        assert ended.stderr.splitlines()[1] == f"  {name}:4:   oops]"
    assert troupe.finish("shell", "-c", "1", "-c", "oops", "-c", "2")[:2] == (1, ended.stdout)


def test_commands_come_before_the_script_and_exit_ends_both(troupe, tmp_path):
    (tmp_path / "script").write_text("a\nexit\noops")
    text = troupe("shell", "-c", "[1, 2]", "-c", "a = _ * 2", tmp_path / "script")
    assert text.splitlines()[1::2] == ["[1 2]", "[2 4]"]


def test_files_that_are_no_scripts_are_refused(troupe, tmp_path):
    assert troupe.error("shell", tmp_path / "absent").startswith("NotFound: cannot read")
    assert "Is a directory" in troupe.error("shell", tmp_path)
    assert "1 MiB" in troupe.error("shell", "/dev/zero")
    (tmp_path / "wide").write_bytes("a = 1\n".encode("utf-16"))
    assert "must be saved as UTF-8" in troupe.finish("shell", tmp_path / "wide")[2]


OVERSIZED = {
    "brackets": ("(" * 100_000, "levels deep"),
    "signs": ("-" * 100_000 + "1", "levels deep"),
    "sums": ("1" + "+1" * 100_000, "levels deep"),
    "members": ("a" + ".b" * 100_000, "levels deep"),
    "commands": ("time " * 1000 + "1", "too many commands"),
    "axes": ("[" * 13 + "1" + "]" * 13, "12"),
    "lines": ("[" + "1,\n" * 400_000, "1 MiB"),
}


@pytest.mark.parametrize("kind", OVERSIZED)
def test_nesting_and_sizes_are_bounded(troupe, tmp_path, kind):
    text, message = OVERSIZED[kind]
    (tmp_path / "script").write_text(text)
    status, _, stderr = troupe.finish("shell", tmp_path / "script")
    assert status == 1
    assert message in stderr.splitlines()[0]
    assert len(stderr) < 1000
