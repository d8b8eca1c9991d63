"""A deposed coordinator changes neither the save nor the log, wherever it was frozen."""

import itertools
import json
import os
import shutil

import pytest


def files_in(folder):
    return {
        os.path.relpath(path, folder): path.read_bytes()
        for parent, _, names in os.walk(folder, followlinks=True)
        for path in (folder / parent / name for name in names)
    }


def hidden_in(folder):
    return sorted(path.name for path in [*folder.glob(".*"), *folder.glob("variables/.*")])


def run_until_paused(process, calls, commands):
    """Returns the commands after the one that is paused, or None if none is."""
    process("pause", calls)
    for done, command in enumerate(commands, 1):
        if process(*command) == "paused":
            return commands[done:]
    process("pause", 0)
    return None


def resume(process, commands):
    """Lets a deposed process go on until it is told so."""
    errors = []
    try:
        for command in [("resume",), *commands]:
            process(*command)
    except process.Error as error:
        errors.append(str(error))
    process("close")
    assert all(error.startswith("Aborted") for error in errors), errors


@pytest.fixture
def basics(models):
    return models / "basics"


@pytest.mark.parametrize("layout", ["empty", "another model", "saved", "in place", "cut short"])
def test_a_writer_that_is_deposed_at_any_point_changes_nothing(
    driver, models, basics, tmp_path, layout
):
    old, new = driver(), driver()
    before, folder = tmp_path / "before", tmp_path / "saved"
    if layout == "another model":
        shutil.copytree(models / "classifier", before, ignore=shutil.ignore_patterns("*.npy"))
    else:
        new("open_save", basics, before, "job", 1)
        if layout != "empty":
            new("save", 10)
        new("close")
    if layout in ("in place", "cut short"):
        (before / "variables/mine.txt").write_text("mine")
    if layout == "cut short":
        shutil.copytree(before / "variables", before / "variables/.troupe-next")
    commands = [("open_save", basics, folder, "job", 2), ("save", 20)]
    for calls in itertools.count(1):
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(before, folder)
        rest = run_until_paused(old, calls, commands)
        if rest is None:
            break
        new("open_save", basics, folder, "job", 3)
        if layout not in ("empty", "another model"):
            assert (
                str(new("load", folder)) == (folder / "variables/troupe_training.json").read_text()
            )
        # The old writer resumes before the first save of the new one, or after its end.
        if calls % 2:
            new("save", 30)
            new("close")
        taken_over = files_in(folder)
        resume(old, rest)
        assert files_in(folder) == taken_over, calls
        if not calls % 2:
            new("save", 30)
            new("close")
        assert new("load", folder) == 30
        assert [name[:15] for name in hidden_in(folder)] == [".troupe-term-3-"], calls
    assert calls > 20
    assert old("load", folder) == 20


def test_terms_and_other_jobs_exclude_each_other(driver, basics, folder):
    first, second = driver(), driver()
    first("open_save", basics, folder, "job", 5)
    first("save", 1)
    for term, message in [
        ((), "another job"),
        (("other", 6), "another job"),
        (("job", 4), "Aborted"),
    ]:
        with pytest.raises(second.Error, match=message):
            second("open_save", basics, folder, *term)
    first("save", 2)
    first("close")
    second("open_save", basics, folder, "other", 6)
    second("open_save", basics, folder)
    with pytest.raises(first.Error, match="another job"):
        first("open_save", basics, folder, "job", 7)
    assert (second("load", folder), hidden_in(folder)) == (2, [])


def test_a_successor_goes_on_from_its_own_jobs_save_alone(driver, models, folder):
    old, new = driver(), driver()
    model = models / "regressor"
    assert old("look", model, folder, {"resume": True}) == 0
    assert not folder.exists()
    old("open_checkpoints", 1, False)
    assert old("checkpoint", 5)
    for flags, step in [({}, 0), ({"resume": True}, 5), ({"is_takeover": True}, 5)]:
        assert new("look", model, folder, flags) == step
    assert old("checkpoint", 6)
    assert new("open_checkpoints", 2, True) == 6
    with pytest.raises(old.Error, match="Aborted"):
        old("checkpoint", 7)
    assert new("checkpoint", 8)
    assert (
        json.loads((folder / "variables/troupe_training.json").read_text())["rows_taken"] == 8 * 14
    )
    for other, flags, is_takeover in [
        (model, {}, False),
        (model, {"batch": 7}, True),
        (models / "classifier", {}, True),
    ]:
        old("look", other, folder, flags)
        with pytest.raises(old.Error, match="AlreadyExists"):
            old("open_checkpoints", 3, is_takeover)
        old("look", other, folder, flags | {"overwrite": True})
        assert old("open_checkpoints", 3, is_takeover) == 0


def test_a_look_finds_a_save_that_is_not_moved_up_yet(driver, models, folder):
    saver, reader = driver(), driver()
    saver("look", models / "regressor", folder, {})
    saver("open_checkpoints", 1, False)
    saver("checkpoint", 1)
    (folder / "variables/mine.txt").write_text("mine")
    for calls in itertools.count(1):
        step = calls + 1
        if run_until_paused(saver, calls, [("checkpoint", step)]) is None:
            break
        found = reader("look", models / "regressor", folder, {"resume": True})
        is_committed = (folder / "variables/.troupe-next").exists()
        assert found in ([step] if is_committed else [step - 1, step])
        saver("resume")
    assert calls > 20


def events(log):
    return [line["event"] for line in log.lines()]


def test_a_log_that_is_deposed_at_any_point_loses_no_line_and_gains_none(driver, tmp_path, log):
    old, new = driver(), driver()
    for calls in itertools.count(1):
        log.path.write_text('{"event": "earlier"}\n{"eve')
        commands = [("open_log", log.path, True, "job", 2 * calls), ("log", "a"), ("log", "b")]
        rest = run_until_paused(old, calls, commands)
        if rest is None:
            break
        written = events(log)
        new("open_log", log.path, True, "job", 2 * calls + 1)
        new("log", "new")
        new("close")
        resume(old, rest)
        assert events(log) == [*written, "new"]
    assert calls > 8
    new("open_log", log.path, True, "job", 1000)
    with pytest.raises(old.Error, match="Aborted"):
        old("log", "late")
    assert events(log) == ["earlier", "a", "b"]
    assert len(hidden_in(tmp_path)) == 1


def test_a_takeover_finds_where_the_log_ends(driver, log):
    process = driver()
    start = {"event": "start", "steps_done": 4}
    steps = [{"step": step, "time_s": step / 2} for step in range(5, 9000)]
    saved = {"event": "saved", "steps_done": 7, "time_s": 5000, "nodes": ["x" * 200_000]}
    for term, (lines, end) in enumerate(
        [
            ([], [-1, 0]),
            ([*steps, start], [4, 0]),
            ([start, *steps], [8999, 4499.5]),
            ([start, *steps, saved, "damaged"], [8999, 5000]),
        ]
    ):
        text = "".join(json.dumps(line) + "\n" for line in lines)
        log.path.write_text(text + '{"step": 9000, "time_s": 6000}')
        assert process("open_log", log.path, True, "job", term) == end
        assert log.path.read_text() == text
    assert process("open_log", log.path, False, "job", 9) == [-1, 0]
    assert log.lines() == []


def test_a_takeover_keeps_links_modes_and_pipes(driver, tmp_path, log):
    process = driver()
    link, pipe = tmp_path / "link", tmp_path / "pipe"
    link.symlink_to(log.path.name)
    for term in (1, 2):
        process("open_log", link, True, "job", term)
        process("log", f"term {term}")
        if term == 1:
            log.path.chmod(0o600)
    assert (events(log), log.path.stat().st_mode & 0o777) == (["term 1", "term 2"], 0o600)
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        process("open_log", pipe, True, "job", 3)
        process("log", "piped")
        assert json.loads(reader.readline())["event"] == "piped"
