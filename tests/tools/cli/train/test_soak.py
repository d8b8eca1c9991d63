"""Real nodes under random kills, freezes and restarts. TROUPE_FAULTS sets how many."""

import os
import random
import signal
import time
from collections import Counter
from pathlib import Path

import numpy as np

FAULTS = int(os.environ.get("TROUPE_FAULTS", "30"))
NODES = 4
PEER_TIMEOUT = "--peer-timeout=2"
MAX_GROWTH_MIB = 16


def resident_mib(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) / 256


def open_files(process):
    return len(list(Path(f"/proc/{process.pid}/fd").iterdir()))


class Storm:
    """Node 0 is only ever frozen, so that a leak in it would show."""

    def __init__(self, troupe, job):
        self.troupe, self.job = troupe, job
        self.random = random.Random(1)
        self.counts = Counter()
        self.nodes = [self.start_node() for _ in range(NODES)]

    def start_node(self):
        return self.troupe.node(f"--join={self.job.address}", PEER_TIMEOUT, "--quiet")

    def let_it_run(self):
        end = time.monotonic() + self.random.uniform(0, 0.03)
        self.job.await_line(lambda _: time.monotonic() >= end)

    def await_full_strength(self):
        addresses = {address for _, address in self.nodes}

        def is_back(line):
            return line.get("event") == "formed" and set(line["nodes"]) == addresses

        self.job.await_line(is_back)
        self.job.await_step(members=NODES)

    def strike(self):
        """Hits up to three nodes in quick succession, so that some fall during a recovery."""
        self.let_it_run()
        frozen = []
        victims = self.random.sample(range(NODES), self.random.randint(1, NODES - 1))
        if victims == [0]:
            return self.freeze_until_lost(*self.nodes[0])
        for index in victims:
            process = self.nodes[index][0]
            if index == 0 or (index != max(victims) and self.random.random() < 0.3):
                process.send_signal(signal.SIGSTOP)
                frozen.append(process)
            else:
                process.kill()
                process.communicate()
                self.troupe.started.remove(process)
                self.nodes[index] = self.start_node()
                self.counts["kills"] += 1
            time.sleep(self.random.uniform(0, 0.02))
        for process in frozen:
            process.send_signal(signal.SIGCONT)
            self.counts["brief freezes"] += 1

    def freeze_until_lost(self, process, address):
        process.send_signal(signal.SIGSTOP)
        self.job.await_line(lambda line: line.get("event") == "lost" and address in line["nodes"])
        process.send_signal(signal.SIGCONT)
        self.counts["long freezes"] += 1


def test_a_job_outlives_a_storm_of_faults(troupe, watch, classifier, wait_until, tmp_path):
    flags = ["--workers=0", "--listen=127.0.0.1:0", PEER_TIMEOUT, f"--save={tmp_path}/saved"]
    job = watch(*classifier, *flags, "--batch=24", "--steps=1000000000", "--checkpoint-every=200")
    storm = Storm(troupe, job)
    storm.await_full_strength()
    lasting = [job.process, storm.nodes[0][0]]
    samples = []
    while storm.counts.total() < FAULTS:
        storm.strike()
        storm.await_full_strength()
        samples.append([measure(it) for measure in (resident_mib, open_files) for it in lasting])
    # The sockets of lost links linger for a moment, so only the count at rest shows a leak.
    fewest_files = np.min(samples[: len(samples) // 2], 0)[2:]
    wait_until(lambda: all([open_files(it) for it in lasting] <= fewest_files))
    job.process.send_signal(signal.SIGINT)
    assert job.finish() == 0, job.output()

    steps = [line["step"] for line in job.steps()]
    assert steps == list(range(1, len(steps) + 1))
    assert len(set(job.lines[-1]["weight_hashes"])) == 1
    # Adam's own count of its steps is the model's only int64.
    shard = tmp_path / "saved/variables/variables.data-00000-of-00001"
    assert np.int64(len(steps)).tobytes() in shard.read_bytes()

    _, early, _, late = (np.median(part, 0) for part in np.array_split(samples, 4))
    print(f"{dict(storm.counts)}, {len(steps)} steps; MiB and files: {early} to {late}")
    # AddressSanitizer keeps what is freed.
    assert "ASAN_OPTIONS" in os.environ or all(late[:2] - early[:2] < MAX_GROWTH_MIB)
