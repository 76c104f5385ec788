"""Times kinscan's ragged scans in PyTorch beside the peers', forward and backward together.

`ragged.sh` installs the peers and runs this. kinscan takes `(items, channels)` tensors and offsets. Each
peer gets its own layout, made beforehand, and those with no offsets get a zero gate at each segment's
head. The table for one CPU thread comes first, and is the only one where there is no GPU.
"""

import os
import statistics
import time
from collections.abc import Callable

import kinscan.torch
import numpy as np
import torch
from torch import Tensor

NUMBERS = 1 << 26


def offsets_of(shape: str, items: int, device: str) -> Tensor:
    rng = np.random.default_rng(0)
    if shape == "proteins":
        lengths = np.exp(rng.uniform(np.log(10), np.log(5000), items // 100)).astype(
            np.int64
        )
    elif shape == "skewed":
        lengths = np.r_[items // 2, rng.integers(1, 33, items // 16)]
    elif shape == "tiny":
        lengths = rng.integers(1, 9, items // 4)
    else:
        lengths = np.array([items])
    ends = np.cumsum(lengths)
    return torch.tensor(np.r_[0, ends[ends < items], items], device=device)


def median_us(run: Callable[[], object]) -> float:
    run()
    times: list[float] = []
    while len(times) < 2 or (len(times) < 30 and sum(times) < 0.3):
        torch.cuda.synchronize()
        start = time.perf_counter()
        run()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def both_ways(function: Callable[..., Tensor], *inputs: Tensor) -> float:
    leaves = [tensor.detach().contiguous().requires_grad_() for tensor in inputs]
    pull = torch.randn_like(leaves[0])
    return median_us(lambda: torch.autograd.grad(function(*leaves), leaves, pull))


def copy_us(arrays: int) -> float:
    """A copy that reads and writes as many bytes as that many arrays hold."""
    source = torch.randn(NUMBERS * arrays // 2, device="cuda")
    target = torch.empty_like(source)
    return median_us(lambda: target.copy_(source))


def gpu_rows(channels: int, shape: str, copies: dict[str, float]) -> None:
    from accelerated_scan.scalar import scan as accelerated_scan
    from fla.ops.hgrn import fused_recurrent_hgrn

    items = NUMBERS // channels
    offsets = offsets_of(shape, items, "cuda")
    heads = offsets[:-1].repeat_interleave(offsets.diff())
    x = torch.randn(items, channels, device="cuda")
    gates = torch.rand(items, channels, device="cuda") * 0.1 + 0.9
    reset = gates.index_fill(0, offsets[:-1], 0)
    ones = torch.ones_like(x).index_fill(0, offsets[:-1], 0).T.contiguous()[None]

    def by_difference(x: Tensor) -> Tensor:
        total = x.cumsum(-1)
        return total - (total - x).index_select(-1, heads)

    def hgrn(x: Tensor, log_gates: Tensor) -> Tensor:
        return fused_recurrent_hgrn(x, log_gates, cu_seqlens=offsets)[0]

    def recurrence(gates: Tensor, x: Tensor) -> Tensor:
        return kinscan.torch.linear_recurrence(gates, x, offsets)

    theirs = accelerated_scan(reset.T.contiguous()[None], x.T.contiguous()[None])[0].T
    torch.testing.assert_close(recurrence(gates, x), theirs, rtol=1e-4, atol=1e-4)

    ours = {
        "sum": both_ways(lambda x: kinscan.torch.scan(x, offsets), x),
        "recurrence": both_ways(recurrence, gates, x),
    }
    peers = {
        "sum": {
            "cumsum": both_ways(by_difference, x.T),
            "accelerated-scan": both_ways(
                lambda x: accelerated_scan(ones, x), x.T[None]
            ),
        },
        "recurrence": {
            "accelerated-scan": both_ways(accelerated_scan, reset.T[None], x.T[None])
        },
    }
    # It gives a segment one block, so the longest would take minutes.
    if items <= 1 << 22 or shape == "proteins":
        peers["recurrence"]["HGRN"] = both_ways(hgrn, x[None], gates.log()[None])
    for job, own in ours.items():
        times = ", ".join(f"{name} {us:.0f}" for name, us in peers[job].items())
        ratios = f"{copies[job] / own:.0%}", f"{min(peers[job].values()) / own:.2f}"
        print(job, channels, shape, f"{own:.0f}", *ratios, times, sep="\t", flush=True)


def cpu_row(items: int, shape: str) -> None:
    """The two take turns, and are timed by this process's CPU time."""
    x, offsets = torch.randn(items), offsets_of(shape, items, "cpu")
    runs = lambda: kinscan.torch.scan(x, offsets), lambda: x.cumsum(0)
    times: tuple[list[float], ...] = [], []
    for _ in range(21):
        for run, own in zip(runs, times, strict=True):
            start = time.process_time()
            run()
            own.append(time.process_time() - start)
    ours, theirs = (statistics.median(own) * 1e6 for own in times)
    print(
        items,
        shape,
        f"{ours:.0f}",
        f"{theirs:.0f}",
        f"{theirs / ours:.2f}",
        sep="\t",
        flush=True,
    )


def main() -> None:
    os.environ["RAYON_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    print("One CPU thread, a sum in f32; median microseconds")
    print("items", "shape", "kinscan", "torch.cumsum", "times as fast", sep="\t")
    for items in (1 << 20, 1 << 24):
        for shape in ("tiny", "single"):
            cpu_row(items, shape)
    if not torch.cuda.is_available():
        return
    torch.autograd.set_multithreading_enabled(False)
    copies = {"sum": copy_us(4), "recurrence": copy_us(8)}
    print(
        f"\n{torch.cuda.get_device_name()}, {NUMBERS} numbers in f32; median microseconds"
    )
    print("copies:", ", ".join(f"{job} {us:.0f}" for job, us in copies.items()))
    print(
        "job",
        "channels",
        "shape",
        "kinscan",
        "of a copy",
        "times as fast",
        "peers",
        sep="\t",
    )
    for channels in (1, 16, 1024):
        for shape in ("proteins", "skewed"):
            gpu_rows(channels, shape, copies)


if __name__ == "__main__":
    main()
