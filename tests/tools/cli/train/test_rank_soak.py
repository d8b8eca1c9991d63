"""Jobs under etcd, with random faults of all their processes. TROUPE_FAULTS sets how many."""

import os
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from ranks import ENDLESS_LEDGER, Scenarios
from test_soak import MAX_GROWTH_MIB, open_files, resident_mib

FAULTS = int(os.environ.get("TROUPE_FAULTS", "8"))
# A coordinator's death costs the time of its lease, so a long soak has several jobs.
JOBS = min(1 + FAULTS // 200, 6)
SIZE = 4
scenario = Scenarios()


class Storm:
    """Process 0 is only ever frozen, so that a leak in it would show."""

    def __init__(self, job, seed):
        self.job = job
        self.random = random.Random(seed)
        self.counts = Counter()
        # Earlier lines of the log may name a process that has since restarted at the same address.
        self.restarted_at = 0

    def await_full_strength(self):
        job = self.job
        addresses = {job.address(rank) for rank in range(SIZE)}

        def is_back():
            assert all(each.poll() is None for each in job.processes.values()), job.describe()
            lines = reversed(job.read()[self.restarted_at :])
            formed = (line for line in lines if line.get("event") == "formed")
            return set(next(formed, {}).get("nodes", [])) == addresses

        job.wait_until(is_back)
        job.await_steps()

    def strike(self):
        """Hits up to three processes in quick succession, so that some fall during a recovery."""
        job, coordinator = self.job, self.job.coordinator()
        victims = self.random.sample(range(SIZE), self.random.randint(1, SIZE - 1))
        faults = {}
        for rank in victims:
            choices = [signal.SIGKILL] * 3 + [signal.SIGTERM, signal.SIGSTOP]
            faults[rank] = self.random.choice(choices) if rank > 0 else signal.SIGSTOP
            job.signal(rank, faults[rank])
            self.counts[faults[rank].name, "coordinator" if rank == coordinator else "worker"] += 1
            time.sleep(self.random.uniform(0, 0.03))
        frozen = [rank for rank in victims if faults[rank] == signal.SIGSTOP]
        if frozen and self.random.random() < 0.3:
            job.await_steps(SIZE - len(victims))
            self.counts["of the freezes", "until the job went on"] += len(frozen)
        for rank in frozen:
            job.signal(rank, signal.SIGCONT)
        for rank in set(victims) - set(frozen):
            job.expect_exit(0 if faults[rank] == signal.SIGTERM else -9, [rank])
            self.restarted_at = len(job.read())
            job.start(rank)

    def faults(self):
        return sum(count for (name, _), count in self.counts.items() if name.startswith("SIG"))

    def run(self):
        job, samples = self.job.start_all(), []
        self.await_full_strength()
        while self.faults() < FAULTS / JOBS or len(samples) < 4:
            self.strike()
            self.await_full_strength()
            samples.append([resident_mib(job.processes[0]), open_files(job.processes[0])])
        job.stop()
        _, early, _, late = (np.min(part, 0) for part in np.array_split(samples, 4))
        takeovers = len(job.events("takeover"))
        print(f"{len(job.steps())} steps, {takeovers} takeovers; MiB and files: {early} to {late}")
        # A coordinator has a link and a connection to each worker, and files of its own.
        assert late[1] - early[1] <= 8 * SIZE
        # AddressSanitizer keeps what is freed.
        assert "ASAN_OPTIONS" in os.environ or late[0] - early[0] < MAX_GROWTH_MIB
        return self.counts


@scenario
def each_row_is_applied_once_whichever_processes_fail(site):
    flags = [*ENDLESS_LEDGER, *site.etcd().flags, "--peer-timeout=2", "--checkpoint-every=200"]
    launchers = [None, "TF_CONFIG", "srun"] * JOBS
    jobs = [
        site.job(*flags, f"--job={index}", name=str(index), size=SIZE, launcher=launchers[index])
        for index in range(JOBS)
    ]
    with ThreadPoolExecutor(JOBS) as pool:
        print(sum(pool.map(Storm.run, map(Storm, jobs, range(JOBS))), Counter()))


test_rank_soak = scenario.as_test()
