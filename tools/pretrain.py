"""Train the network that ships with skfd, on simulated machines alone: ``make weights``."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from joblib import Parallel, delayed
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from tqdm import tqdm

from skfd import Bearing
from skfd.evidence._network import WEIGHTS_FILE, layer_shapes, score, weigh
from skfd.nn._devices import has_native_bfloat16
from skfd.recordings import CONDITIONS
from skfd.signal import EnvelopeRecipe, analyse, analysis_settings, propose_readings
from skfd.simulation import draw_bearing, log_uniform, simulate_case

Arrays = dict[str, NDArray[Any]]

N_ROWS, N_EPOCHS, N_NETWORKS = 256_000, 10, 4
N_EXAMPLES = 600  # of each condition, which BearingDiagnoser.fit trains on beside the real rows
SHARES = (0.4, 0.2, 0.2, 0.2)  # of CONDITIONS: machines are mostly healthy
ROWS_PER_SENSOR = 8  # signals that share a rate, a length and a stated speed
DROPOUT = 0.1  # of the clues, so that no verdict hangs on one that real machines may lack
MOST_SAMPLES = 100_000  # per signal, over its channels. More would only add time.
RATE_PER_IMPACT = 7  # a sensor with fewer samples per inner-race impact is refused


def misstate_speed(rng: Generator) -> float:
    """Draw the true speed over the stated one: measured, a nameplate's, a guess, or a blunder."""
    spread = rng.choice([0.003, 0.06, 0.29, 0.8], p=[0.45, 0.3, 0.22, 0.03])
    return float(np.exp(rng.uniform(-spread, spread)))


def misstate_orders(rng: Generator, bearing: Bearing) -> NDArray[np.float64]:
    """Draw what the user says of the bearing: the truth, an estimate, another one, or nothing."""
    kind = rng.choice(["exact", "rough", "other", "unknown"], p=[0.55, 0.15, 0.07, 0.23])
    orders = np.array((draw_bearing(rng) if kind == "other" else bearing).orders) * [1, 1, 2, 1]
    return orders * rng.normal(1, 0.015 if kind == "rough" else 0.001, 4) + (
        np.nan if kind == "unknown" else 0
    )


def simulate_sensor(seed: tuple[int, int]) -> Arrays:
    """Return the clues and the truth of a few machines that were recorded alike."""
    rng = np.random.default_rng(seed)
    while True:
        fs, stated = log_uniform(rng, 3000, 52_000), log_uniform(rng, 2, 80)
        n_turns = log_uniform(rng, 2.4, 30) if rng.uniform() < 0.55 else log_uniform(rng, 20, 330)
        shape = (
            int(rng.choice([1, 2, 3, 6], p=[0.66, 0.15, 0.15, 0.04])),
            fft.next_fast_len(int(n_turns * fs / stated)),
        )
        if 512 <= shape[1] <= MOST_SAMPLES / shape[0] and fs > 10 * RATE_PER_IMPACT * stated:
            break
    classes = rng.choice(len(CONDITIONS), ROWS_PER_SENSOR, p=SHARES)
    cases, told = [], []
    for label in np.array(CONDITIONS)[classes]:
        while (bearing := draw_bearing(rng)).bpfi * RATE_PER_IMPACT * stated > fs:
            pass
        cases.append(simulate_case(rng, label, bearing, stated * misstate_speed(rng), shape, fs))
        told.append(misstate_orders(rng, bearing))

    signals, orders = np.array([case.signal for case in cases]), np.array(told)
    rates, shafts, recipe = np.full(len(cases), fs), np.full(len(cases), stated), EnvelopeRecipe()
    settings = analysis_settings(shape[1], rates, rates, shafts, orders, recipe)
    truth = np.array([(case.shaft, case.shaft * case.order) for case in cases])
    parts = []
    for setting in np.unique(settings, axis=0):
        rows = (settings == setting).all(axis=1)
        steady = np.ones((rows.sum(), 1), np.float32)
        spectra = analyse(signals[rows], setting, shafts[rows], recipe, steady).spectra
        found = propose_readings(spectra, shafts[rows], orders[rows])
        slack = max(0.015, 0.12 / n_turns)  # a short signal cannot give them more exactly
        speed = np.abs(found.speeds / truth[rows, :1] - 1)[..., None] < slack
        line = ~(np.abs(found.lines / truth[rows, 1:, None] - 1) > 2 * slack)
        parts.append(
            {
                "clues": found.clues.reshape(rows.sum(), -1, found.clues.shape[-1]).astype("f2"),
                "classes": classes[rows],
                "true_speed": np.broadcast_to(speed, line.shape).reshape(rows.sum(), -1),
                "true_line": line.reshape(rows.sum(), -1),
            }
        )
    return join(parts)


def join(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def simulate(n_rows: int, seed: int) -> Arrays:
    """Simulate the population on every core. The result does not depend on their number."""
    seeds = [(seed, i) for i in range(n_rows // ROWS_PER_SENSOR)]
    return join(Parallel(-1)(delayed(simulate_sensor)(s) for s in tqdm(seeds, disable=None)))


def loss(logits: Tensor, classes: Tensor, true_speed: Tensor, true_line: Tensor) -> Tensor:
    """Reward the right class, the right reading of it, and knowing when a speed is right."""
    total = logits[..., :-1].logsumexp((1, 2))
    own = logits[torch.arange(len(classes)), :, classes]
    # If no reading is wholly right, those with the right line will do, or else any.
    right = true_speed & true_line
    right = torch.where(right.any(1, keepdim=True), right, true_line)
    right = right | ~right.any(1, keepdim=True)
    of_class, of_reading = own.logsumexp(1), own.masked_fill(~right, -1e4).logsumexp(1)
    speed = binary_cross_entropy_with_logits(logits[..., -1], true_speed.float())
    return (total - of_class + 0.3 * (of_class - of_reading)).mean() + 0.3 * speed


def train(data: Arrays, n_epochs: int, seed: int) -> Arrays:
    """Return the weights, with the clues' standardisation folded into the first layer."""
    generator = torch.Generator().manual_seed(seed)
    clues, *truth = (torch.from_numpy(values) for values in data.values())
    sample = clues[:8192].flatten(0, 1).float()
    mean, scale = sample.mean(0), sample.std(0) + 1e-3
    weights = {}
    for name, shape in layer_shapes(clues.shape[2]).items():
        weights[name] = torch.randn(shape, generator=generator) / shape[0] ** 0.5
        weights[f"{name}_bias"] = torch.zeros(shape[1])
    optimizer = torch.optim.AdamW([w.requires_grad_() for w in weights.values()], weight_decay=0.1)
    batches = [
        rows
        for _ in range(n_epochs)
        for rows in torch.randperm(len(clues), generator=generator).split(128)
    ]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.004, len(batches), pct_start=0.1)
    for rows in tqdm(batches, disable=None):
        x = clues[rows].float().sub_(mean).div_(scale)
        x *= (torch.rand(len(x), 1, x.shape[2], generator=generator) > DROPOUT) / (1 - DROPOUT)
        optimizer.zero_grad()
        with torch.autocast("cpu", enabled=has_native_bfloat16(x.device)):
            logits, _ = weigh(x, weights, torch.amax)
        loss(logits.float(), *(values[rows] for values in truth)).backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        weights["first"] /= scale[:, None]
        weights["first_bias"] -= mean @ weights["first"]
    return {name: value.detach().numpy() for name, value in weights.items()}


def pretrain(data: Arrays, n_epochs: int, n_networks: int, seed: int) -> Arrays:
    """Return what skfd ships: several networks, and their features of held-out examples."""
    n_held_out = min(len(data["classes"]) // 4, int(1.5 * N_EXAMPLES / min(SHARES)))
    training = {name: values[n_held_out:] for name, values in data.items()}
    members = Parallel(-1, mmap_mode="c")(
        delayed(train)(training, n_epochs, seed * n_networks + i) for i in range(n_networks)
    )
    weights = {name: np.array([m[name] for m in members], np.float16) for name in members[0]}

    classes = data["classes"][:n_held_out]
    exact = {name: values.astype(np.float32) for name, values in weights.items()}
    scores = score(data["clues"][:n_held_out].astype(np.float32), exact)
    print(f"Right on {np.mean(scores.joint.sum(axis=1).argmax(axis=1) == classes):.1%} held out")
    rows = np.concatenate([np.flatnonzero(classes == c)[:N_EXAMPLES] for c in range(len(SHARES))])
    examples = scores.features[rows].astype(np.float16)
    return weights | {"examples": examples, "example_classes": classes[rows].astype(np.uint8)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=N_ROWS)
    parser.add_argument("--epochs", type=int, default=N_EPOCHS)
    parser.add_argument("--networks", type=int, default=N_NETWORKS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=WEIGHTS_FILE)
    given = parser.parse_args()
    arrays = pretrain(simulate(given.rows, given.seed), given.epochs, given.networks, given.seed)
    np.savez_compressed(given.out, allow_pickle=False, **arrays)


if __name__ == "__main__":
    main()
