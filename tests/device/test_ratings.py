"""With mock drivers that describe real cards, `auto` chooses what their published rates say."""

import json

import pytest

# Multiprocessors, capability, MHz, GB/s, integrated, watchdog, name: see mock_cuda.c.
H100 = "132 90 1980 3350 0 0 NVIDIA H100"  # 67 TFLOP/s in float32, 34 in float64
T4 = "40 75 1590 320 0 0 Tesla T4"  # 8.1 and 0.25
GEFORCE = "128 89 2520 1008 0 0 NVIDIA GeForce RTX 4090"  # 83 and 1.3
JETSON = "4 87 625 34 1 0 Orin"  # 0.64 and 0.01

# Lets a build for newer cards alone accept the driver, and is too slow to be chosen.
NEWEST = "1 120 1 1 0 0 Idle"

# Prints the explanation of each job. Only the choice is wanted, so a job is cancelled as soon as it can be.
SCRIPT = """
import contextlib, itertools, json, sys
import numpy as np
import nearmost

def stop(done, total):
    if next(turns) >= patience:
        raise InterruptedError

def rows(count, d, dtype):
    return np.broadcast_to(np.arange(count, dtype=dtype)[:, None], (count, d))

def matrix(count, d, dtype, device="auto"):
    nearmost.cdist(rows(count, d, dtype), rows(count, d, dtype), device=device)

def search(count, d):
    nearmost.knn(rows(count, d, "f4"), rows(count, d, "f4"), 10, method="brute")

def repeat(count):
    points = np.random.default_rng(0).random((1000, 3))
    index = nearmost.Index(points)
    for _ in range(count):
        index.query(points[:500])

threads, is_listed, is_stopped, *jobs = sys.argv[1:]
if is_listed == "True":
    nearmost.devices()
for job in jobs:
    for patience in itertools.count():  # a job that is stopped as it checks its rows has chosen nothing
        turns = itertools.count()
        with nearmost.limits(int(threads)), nearmost.progress(stop if is_stopped == "True" else None):
            with nearmost.explain() as calls, contextlib.suppress(InterruptedError):
                eval(job)
        if calls:
            break
    print(json.dumps(calls[-1]))
"""


@pytest.fixture
def explained(run):
    def explained(cards, *jobs, failure="crowded", threads=16, is_listed=True, is_stopped=True, **variables):
        arguments = map(str, (threads, is_listed, is_stopped))
        done = run(failure, "-c", SCRIPT, *arguments, *jobs, MOCK_CARDS="\n".join([*cards, NEWEST]), **variables)
        return [json.loads(line) for line in done.stdout.splitlines()]

    return explained


def tried(call):
    """The devices in the order that `auto` took them. A mock fails, so the last is the CPU."""
    return [*(line.split()[1].rstrip(",") for line in call["fallbacks"] if line.startswith("left")), call["device"]]


@pytest.mark.parametrize(
    ("card", "threads", "expected"),
    [
        (H100, 16, ["cuda:0", "cuda:0"]),
        (T4, 16, ["cpu", "cuda:0"]),
        (GEFORCE, 96, ["cpu", "cuda:0"]),
        (JETSON, 96, ["cpu", "cpu"]),
    ],
)
def test_float64_stays_off_cards_that_are_slow_at_it(explained, card, threads, expected):
    calls = explained([card], "matrix(20_000, 768, 'f8')", "search(200_000, 128)", threads=threads)
    assert [tried(call)[0] for call in calls] == expected


def test_one_thread_loses_even_to_a_geforce_in_float64(explained):
    assert tried(*explained([GEFORCE], "matrix(4000, 768, 'f8')", threads=1))[0] == "cuda:0"


def test_an_integrated_gpu_is_rated_as_what_it_is(explained):
    jobs = "matrix(4000, 768, 'f8')", "matrix(4000, 768, 'f4')", "search(100_000, 128)"
    assert [tried(call) for call in explained([], *jobs, failure="integrated", threads=24)] == [["cpu"]] * 3


def test_an_integrated_gpu_can_still_beat_one_thread(explained):
    assert tried(*explained([], "search(100_000, 8)", failure="integrated", threads=1)) == ["opencl:0", "cpu"]


def test_the_faster_card_comes_first_and_the_other_follows(explained):
    assert tried(*explained([T4, GEFORCE], "matrix(1500, 768, 'f4')", threads=1, is_stopped=False)) == [
        "cuda:1",
        "cuda:0",
        "cpu",
    ]


@pytest.mark.parametrize("model", ["NVIDIA GeForce GTX 1660 Ti", "NVIDIA T1000"])
def test_not_every_turing_card_has_tensor_cores(explained, model):
    cards = [T4.replace("Tesla T4", model), T4.replace("1590", "1000")]
    assert tried(*explained(cards, "search(200_000, 512)"))[0] == "cuda:1"


def test_a_sound_card_serves_when_the_first_is_broken(explained):
    calls = explained(
        [H100, T4], *["matrix(2000, 768, 'f4')"] * 2, failure="context", threads=1, MOCK_FREE="8000000000"
    )
    assert [tried(call) for call in calls] == [["cuda:0", "cuda:1"], ["cuda:1"]]
    assert "could not create a context" in calls[0]["fallbacks"][0]


def test_launches_are_sized_by_the_rate_and_the_watchdog(explained):
    """The job takes a T4 a quarter of a second."""
    watched = T4.replace("0 Tesla", "1 Tesla")
    jobs = [f"matrix(4000, 768, 'f8', 'cuda:{number}')" for number in range(3)]
    calls = explained([H100, T4, watched], *jobs, failure="none", is_stopped=False, MOCK_FREE="8000000000")
    assert [call["batches"] for call in calls] == [1, 2, 16]


@pytest.mark.parametrize("card", [H100, T4])
def test_temporaries_fit_the_free_memory(explained, card):
    """The slower card is asked what is free. The faster finds out by running out."""
    job = "matrix(4000, 256, 'f8', 'cuda')"
    (call,) = explained([card], job, failure="none", is_stopped=False, MOCK_FREE="30000000")
    assert call["device"] == "cuda:0"
    assert call["memory_limit"] < 30_000_000
    assert call["batches"] > 4
    assert [line.partition(",")[0] for line in call["fallbacks"]] == (["smaller batches"] if card == H100 else [])


@pytest.mark.parametrize(("job", "is_started"), [("repeat(2000)", False), ("search(200_000, 128)", True)])
def test_only_work_that_repays_it_starts_a_driver(run, job, is_started):
    done = run("init", "-c", SCRIPT, "1", "False", str(is_started), job)
    assert ("refused init" in done.stderr) == is_started
