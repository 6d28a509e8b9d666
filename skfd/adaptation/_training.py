"""The batches and the objective with which features are aligned."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from skfd.adaptation._alignment import Alignment, BatchPair
from skfd.adaptation._class_mix import Mix, TargetLabels, class_mix, estimate_labels, mean_shift
from skfd.adaptation._target import Target
from skfd.modes import UNLABELLED
from skfd.nn import Batch, Network, Objective, SourceBatches, batch_norms, infer
from skfd.utils import Indices

NEAR = 2**0.5  # in class spreads: as far apart as two rows of one class typically are
_TOLERATED = 0.002  # share of wrong labels that is not worth correcting: one row in 500


class PairedBatches:
    """Source batches, each paired with a target batch that has the same class mix.

    Where the target is short of a class, source rows of that class fill its batch. A
    healthy target is then never pulled towards a fault, and batch normalisation sees
    one mix on both sides. Those of a class that a distant target lacks are first moved as the
    target's own rows have moved, so that the move itself is not learned as a sign of health.

    The source is trained alone for ``n_warmup`` epochs. If the target's ``mix`` is not
    given, it is then estimated with the network.
    """

    def __init__(
        self,
        source: SourceBatches,
        target: Target,
        mix: Mix | None,
        network: Network,
        n_warmup: int,
        *,
        always: bool,
    ) -> None:
        self.source = source
        self.target = target
        self.mix = mix
        self.network = network
        self.n_warmup = n_warmup
        self.always = always
        self.rng = source.rng
        self.estimate: TargetLabels | None = None
        self.aligns: bool | None = None  # decided after the warm-up
        self.absent_shift: Tensor | None = None  # per class, and 0 where the target has it
        self.unseen = False  # whether some classes are known only as the source showed them
        self.labels: Indices | None = None
        self.used = np.ones(len(target.rows), bool)

    def __call__(self, epoch: int) -> Iterator[Batch]:
        """Return the batches of the epoch with this number, from 1."""
        if epoch <= self.n_warmup:
            return iter(self.source)
        if self.aligns is None:
            self._look_at_target()
        return self._paired(self.mix) if self.aligns and self.mix is not None else iter(self.source)

    def _look_at_target(self) -> None:
        """Settle the target's mix, and whether aligning is safe and of any use."""
        target, borne_out, wrong = self.target, True, 1.0
        if self.mix is None:
            self.estimate = estimate = estimate_labels(self.network, target)
            self.labels, self.used = estimate.labels, estimate.decided | self.always
            self.mix = class_mix(self.labels[self.used], self.network.head.out_features)
            borne_out, wrong = bool(estimate.basis and self.used.any()), estimate.corrected
        elif self.mix.max() == 1:  # a stated mix of one class labels every row
            wrong = np.mean(infer(self.network, target.rows.X).argmax(axis=1) != self.mix.argmax())
        # Pulling a distant target in can blur the classes that it does not show, so that is done
        # only if there are mistakes to correct.
        risky = target.distance > NEAR and not self.mix.all()
        self.aligns = bool(self.always or (borne_out and (wrong > _TOLERATED or not risky)))
        self.unseen = bool(risky and (self.aligns or target.labelled.any()))
        if self.aligns and risky:
            shift = np.multiply.outer(self.mix == 0, mean_shift(target, self.mix))
            self.absent_shift = torch.as_tensor(shift, device=target.rows.device)

    def _target_weights(self) -> NDArray[Any]:
        """Return how often each target row is drawn. Labelled rows get half of their class."""
        labelled = self.target.labelled
        if not labelled.any():
            return self.used
        classes = np.zeros(len(labelled), np.intp) if self.labels is None else self.labels
        totals, known = (np.bincount(classes, rows)[classes] for rows in (self.used, labelled))
        boosted = (self.used + labelled * totals / np.maximum(known, 1)) / 2
        return np.where(known > 0, boosted, self.used)

    def _paired(self, mix: Mix) -> Iterator[Batch]:
        source, rows, labels = self.source, self.target.rows, self.labels
        steps, size = source.shape
        totals = np.bincount(source.y, source.weights, len(mix))
        wanted = totals / totals.sum()
        present = (mix > 0) & (wanted > 0)
        # The largest share of a batch that target rows can fill without exceeding any class.
        share = np.min(wanted[present] / mix[present], initial=1)
        # A few rows, repeated to fill a batch, would give it no variance.
        n_target = int(np.clip(round(share * size), 1, 2 * self.used.sum()))
        lacking = np.maximum(wanted - mix * n_target / size, 1e-9 * wanted)
        filler_weights = source.weights * (lacking / np.where(totals > 0, totals, 1))[source.y]

        own = rows.draw(self.rng, (steps, n_target), labels, self._target_weights())
        filler = source.rows.draw(self.rng, (steps, size - n_target), source.y, filler_weights)
        drawn = source.draw()
        classes = torch.as_tensor(source.y[filler], device=rows.device)
        known = None
        if self.target.labelled.any():
            known = torch.as_tensor(np.c_[self.target.y[own], source.y[filler]], device=rows.device)
        parts = zip(source.load(drawn), rows.take(own), source.rows.take(filler), strict=True)
        for step, (batch, target, stand_ins) in enumerate(parts):
            if self.absent_shift is not None:
                stand_ins += self.absent_shift[classes[step]]
            batch.X_target = torch.cat([target, stand_ins])
            batch.y_target = None if known is None else known[step]
            if labels is not None:
                paired_labels = np.r_[labels[own[step]], source.y[filler[step]]]
                batch.same_class = source.y[drawn[step], None] == paired_labels
            yield batch


class AlignedObjective(Objective):
    """Cross-entropy on the labelled rows, plus an alignment of the two machines' features."""

    recorded = ("class_loss", "alignment_loss")

    def __init__(
        self,
        network: Network,
        alignment: Alignment,
        *,
        weight: float,
        target_batch_norm: bool,
        label_smoothing: float,
    ) -> None:
        super().__init__(label_smoothing)
        self.alignment = alignment
        self.weight = weight
        self.target_batch_norm = target_batch_norm
        self.norms = batch_norms(network)

    def terms(self, network: Network, batch: Batch) -> dict[str, Tensor]:
        if batch.X_target is None:
            terms = super().terms(network, batch)
            return terms | {"class_loss": terms["loss"]}
        X, y = batch
        source, target = self._embed(network, X, batch.X_target)
        with torch.autocast(source.device.type, enabled=False):
            source, target = source.float(), target.float()
            pair = BatchPair(
                source, target, network.head(source), network.head(target), y, batch.same_class
            )
            loss = self(pair.source_logits, y, batch.weights)
            if batch.y_target is not None:
                has_label = batch.y_target != UNLABELLED
                loss = loss + self(pair.target_logits, batch.y_target.clamp(min=0), has_label)
            term, distance = self.alignment(pair, self.weight)
        return {
            "loss": loss + term,
            "y_pred": pair.source_logits,
            "class_loss": loss,
            "alignment_loss": distance,
        }

    def _embed(self, network: Network, source: Tensor, target: Tensor) -> tuple[Tensor, ...]:
        if not self.target_batch_norm:
            return network.embed(torch.cat([source, target])).chunk(2)
        # Each batch is normalised by its own statistics, and only the target's are remembered.
        for norm in self.norms:
            vars(norm)["track_running_stats"] = False  # a module's own setattr is slow
        source_features = network.embed(source)
        for norm in self.norms:
            vars(norm)["track_running_stats"] = True
        return source_features, network.embed(target)
