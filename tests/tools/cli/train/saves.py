"""What the tests of saved jobs share."""

import json

POSITION = "variables/troupe_training.json"
ENDLESS = "--steps=1000000000"


def saved_step(folder):
    return json.loads((folder / POSITION).read_text())["step"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def check_resumes_as_if_unbroken(troupe, saving, folder, log, *flags):
    last = f"--steps={saved_step(folder) + 10}"
    troupe(*saving, *flags, last, "--resume", log.flag)
    resumed = log.losses()[-10:], log.hashes()
    troupe(*saving[:-1], *flags, last, log.flag)
    assert resumed == (log.losses()[-10:], log.hashes())
