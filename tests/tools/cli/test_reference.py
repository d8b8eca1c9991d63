"""The man page and the completion scripts, as their readers see them."""

import re
import subprocess

import pytest


def run(*command, **options):
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout


def test_the_man_page_has_every_command_and_flag(troupe):
    page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", input=troupe("man-page"))
    sections = dict(re.findall(r"^   troupe ([a-z ]+)\n((?:(?: {7}.*)?\n)+)", page, re.M))
    listed = set(re.findall(r"^  ([a-z]+) ", troupe("--help"), re.M))
    assert {name.split()[0] for name in sections} == listed
    for name, text in sections.items():
        flags = re.findall(r"^ +(-[-a-z]+) ", troupe(*name.split(), "--help"), re.M)
        assert re.findall(r"^ {7}(-[-a-z]+)", text, re.M) == flags
    assert re.search(r"^ +cancel \[JOB\.\.\.\]", page, re.M)


def in_bash(script, line):
    code = 'source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _troupe'
    return run(
        "bash", "-c", code + '; echo "${COMPREPLY[@]}"', "-", script, *line.split(" ")
    ).split()


def in_fish(script, line):
    offers = run("fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]", script, line)
    # Fish 4 adds the flags that have the typed letters anywhere.
    typed = line.split(" ")[-1]
    return [offer for offer in re.findall(r"^\S+", offers, re.M) if offer.startswith(typed)]


def in_zsh(script, line):
    """It completes only on a terminal, where this one prints what it is offered."""
    code = r"""
        zmodload zsh/zpty
        zpty inner zsh -f -i
        zpty -w inner "fpath=(${1:h} \$fpath); autoload compinit; compinit -C -d ${1:h}/dump"
        zpty -w inner 'compadd() { local found; (( ${@[(I)-[OAD]]} )) || {
            builtin compadd -O found "$@"; print -l "" offer:$^found ""; }; builtin compadd "$@" }'
        zpty -w inner 'ask() { zle complete-word; exit }; zle -N ask; bindkey "^I" ask'
        zpty -w -n inner "$2"$'\t'
        zpty -r inner
    """
    return set(re.findall(r"^offer:(\S+)", run("zsh", "-f", "-c", code, "-", script, line), re.M))


@pytest.mark.parametrize("offers", [in_bash, in_fish, in_zsh])
def test_shells_complete_commands_flags_and_choices(troupe, tmp_path, offers):
    script = tmp_path / "_troupe"
    script.write_text(troupe("completions", offers.__name__.removeprefix("in_")))
    cases = {
        "troupe do": {"doctor"},
        "troupe bench ": {"model", "dispatch", "allreduce"},
        "troupe train model --ep": {"--epochs"},
        "troupe bench allreduce --link ": {"shm", "tcp"},
    }
    for line, wanted in cases.items():
        assert set(offers(script, line)) == wanted
