"""A whole training run: a dataset in, `model.berry` and its figures out."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from berrysight.core.errors import UsageError
from berrysight.core.files import require_empty
from berrysight.core.progress import Progress, quiet
from berrysight.datasets.classes import class_sets
from berrysight.datasets.dataset import Dataset, Sample, digest
from berrysight.evaluation.plots import plot_history
from berrysight.evaluation.scores import evaluate, predict
from berrysight.evaluation.thresholds import fit_thresholds
from berrysight.nets.backbones import Stages
from berrysight.nets.blocks.kwconv import KWConv
from berrysight.nets.network import Network
from berrysight.runtime.detector import Detector
from berrysight.runtime.modelfile import ModelFile
from berrysight.runtime.tiles import open_detector
from berrysight.training import checkpoint, plan
from berrysight.training.batches import Batches
from berrysight.training.collage import CollageViews
from berrysight.training.depthwise import speed_up_depthwise
from berrysight.training.export import torch_engines
from berrysight.training.loop import Loop, Position
from berrysight.training.optimiser import Optimiser, muon_and_adamw
from berrysight.training.options import DEFAULT_MINUTES, TrainOptions
from berrysight.training.packaging import (
    CHECK_PHOTOS,
    AccuracyLossError,
    float_model,
    reduced_model,
)
from berrysight.training.paper_recipe import PAPER_RECIPES, PaperViews
from berrysight.training.processes import Process, joined
from berrysight.training.views import Views
from berrysight.training.weights import build_network, inherit

_RATE, _FINE_TUNING_RATE = 2e-3, 1e-3
_MOST_VAL_PHOTOS, _TRAIN_CURVE_PHOTOS, _THRESHOLD_PHOTOS = 300, 24, 600


def train(
    dataset: Dataset,
    out: Path,
    options: TrainOptions,
    resume: bool = False,
    progress: Progress = quiet,
    started: float | None = None,
) -> dict[str, Any] | None:
    """Trains, writes `out/model.berry`, and returns its figures (None in all processes but one).

    A budget in minutes counts from `started`, a `time.monotonic()` value, export included.

    >>> train(read_dataset(Path("my-photos")), Path("runs/mine"), TrainOptions(minutes=10))
    """
    started = started or time.monotonic()
    stored = (
        checkpoint.load_checkpoint(out) if resume and (out / checkpoint.NAME).exists() else None
    )
    with joined() as process:
        if not stored:
            require_empty(out, "add --resume to go on with that run, or choose another folder")
        options = options.resuming(stored["options"]) if stored else options
        progress("Preparing", 0)
        run = _Run(dataset.require_sound(), out, options, process, stored)
        at = Position(**stored["position"]) if stored else Position()
        at.seconds += time.monotonic() - started
        run.loop(progress).run(at)
    if process.rank:
        return None
    progress("Exporting", 1)
    return run.finish(at)


class _Run:
    def __init__(
        self,
        dataset: Dataset,
        out: Path,
        options: TrainOptions,
        process: Process,
        stored: dict[str, Any] | None,
    ) -> None:
        self.dataset, self.out, self.options, self.process = dataset, out, options, process
        self.parent = ModelFile.load(options.start_from, True) if options.start_from else None
        self.info = plan.describe(dataset, options, self.parent.info if self.parent else None)
        if stored:  # an upgrade may have replaced the model that the run started from
            self.info = replace(self.info, widths=stored["widths"])
        self.arch = plan.arch_of(self.info, options)
        self.photos = plan.divide(dataset, options)
        self.digest = digest(dataset.samples + (self.photos.train if options.extra else []))
        self.class_sets = class_sets(dataset.classes, options.class_map, self.info.classes)
        if stored and stored["data"] != self.digest:
            raise UsageError("the photos or labels have changed since this run began")
        torch.manual_seed(options.seed)
        self.paper = PAPER_RECIPES[self.info.arch] if options.recipe == "paper" else None
        pretrained = options.pretrained and not self.parent and not self.paper
        network = self._build(pretrained and not stored, None if stored else self.parent)
        learnt = bool(self.parent) or (pretrained and self.arch.config.has_pretrained)
        for stages in network.modules():
            if learnt and isinstance(stages, Stages):
                stages.freeze_stem()
        self.optimiser: Optimiser
        if self.paper:
            self.optimiser = self.paper.optimiser(network, options, process.count)
        else:
            rate = options.rate or (_FINE_TUNING_RATE if self.parent else _RATE)
            self.optimiser = Optimiser(
                network, muon_and_adamw(network, rate, learnt, process.dtype)
            )
        if stored:
            self.optimiser.load_state_dict(stored["optimiser"])
        if process.device.type == "cpu":
            speed_up_depthwise(network)

    def _build(self, download: bool, parent: ModelFile | None) -> Network:
        network = build_network(self.info, download)
        for layer in network.modules():
            if isinstance(layer, KWConv) and not self.paper:
                layer.start_plain()
        if parent:
            inherit(network, self.info, parent)
        return network.to(self.process.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _batches(self, samples: Sequence[Sample], steps: int = 0) -> Batches:
        options, dataset = self.options, self.dataset
        framing = (samples, len(dataset.classes), self.info.input_size, dataset.flip_idx)
        views: Views
        if self.paper:
            views = PaperViews(self.paper, *framing)
        elif dataset.keypoints:
            views = Views(*framing)
        else:
            views = CollageViews(samples, dataset.classes, self.info.input_size)
        return Batches(
            views,
            self.arch,
            options.batch_size,
            options.batch_size * options.crops_per_view,
            (options.seed, self.process.rank),
            self.class_sets,
            plan.unlabelled_table(samples, self.info, options),
            steps,
        )

    def loop(self, progress: Progress) -> Loop:
        options, photos = self.options, self.photos
        epochs = options.epochs or (self.paper.epochs if self.paper and not options.minutes else 0)
        views_a_step = options.batch_size * self.process.count
        steps = options.steps or math.ceil(epochs * len(photos.train) / views_a_step)
        plan.check_unlabelled(photos.train, self.info, options)
        budget_s = 60 * (options.minutes or DEFAULT_MINUTES)
        training_s = max(budget_s - self._finishing_s(), budget_s / 3) if not steps else 0

        def share_done(at: Position) -> float:
            return at.step / steps if steps else at.seconds / training_s

        return Loop(
            self.optimiser,
            self._batches(photos.train, steps),
            self.process,
            share_done,
            self._score,
            self._save,
            progress,
            anneals=not (self.parent and self.parent.info.config.get("kwconv")),
        )

    def _finishing_s(self) -> float:
        """A generous estimate of the time that `finish` needs, from the time of one photo."""
        detector, sample = self._live_detector(), self.photos.train[0]
        times = []
        for _ in range(3):
            start = time.monotonic()
            detector(detector.load(sample.path), min_score=1)
            times.append(time.monotonic() - start)
        passes = len(self._threshold_photos()) + 2 * min(len(self.photos.val), _MOST_VAL_PHOTOS)
        passes += 2 * min(len(self.photos.train), CHECK_PHOTOS) * self.arch.int8
        return 10 + 8 * self.arch.int8 + passes * min(times)

    def _checked(self) -> list[Sample]:
        """The held-out photos, then the training photos in random order."""
        order = np.random.default_rng(self.options.seed).permutation(len(self.photos.train))
        return self.photos.held_out[:100] + [self.photos.train[i] for i in order]

    def _threshold_photos(self) -> list[Sample]:
        """Held-out photos alone may hold a class in only a few scenes. Training photos steady the
        fit, and if learnt by heart they count right at most thresholds, so they hardly move it."""
        fits = self.photos.held_out and not self.info.keypoints
        return self._checked()[:_THRESHOLD_PHOTOS] if fits else []

    def _live_detector(self) -> Detector:
        return Detector(self.info, *torch_engines(self.optimiser.average).values())

    def _summary(self, detector: Detector, samples: Sequence[Sample]) -> dict[str, Any]:
        return evaluate(detector, samples, self.dataset.classes, self.options.class_map).summary()

    def _score(self) -> dict[str, float]:
        unseen, train = self.photos.held_out or self.photos.val[:50], self.photos.train
        parts = {"": unseen}
        if self.options.full_curves:
            parts["train_"] = train[:: math.ceil(len(train) / _TRAIN_CURVE_PHOTOS)]
        row: dict[str, float] = {}
        for prefix, samples in parts.items():
            summary = self._summary(self._live_detector(), samples) if samples else {}
            keys = [key for key in ("map50", "bend_mae_deg") if summary.get(key) is not None]
            row |= {prefix + key: summary[key] for key in keys}
        if self.options.full_curves and any(len(sample.labels) for sample in unseen):
            with torch.no_grad():
                losses = self.optimiser.average(self._batches(unseen)[0].to(self.process.device))
            row["held_out_loss"] = float(sum(losses.values()))
        return row

    def _save(self, at: Position) -> None:
        state = {
            "options": asdict(self.options),
            "data": self.digest,
            "widths": self.info.widths,
            "position": asdict(at),
            "optimiser": self.optimiser.state_dict(),
        }
        checkpoint.save_checkpoint(self.out, state)
        if at.history:
            plot_history(at.history, self.out / "curves.png")

    def _package(self, at: Position, notes: list[str]) -> ModelFile:
        options, photos = self.options, self.photos
        paths = {"start_from": options.start_from, "extra": options.extra}
        provenance = {
            "berrysight": version("berrysight"),
            "options": asdict(options) | {k: v and Path(v).name for k, v in paths.items()},
            "data": self.digest,
            "photos": len(photos.train),
            "steps": at.step,
        }
        info = replace(self.info, provenance=provenance)
        file = float_model(self.optimiser.average, info, photos.train[0])
        if options.precision == "int8" or (options.precision == "auto" and self.arch.int8):
            checked = self._checked()[:CHECK_PHOTOS]
            try:
                file = reduced_model(file, "int8", checked, self.dataset.classes, options.class_map)
            except AccuracyLossError as error:
                notes.append(f"{error}, so the model is in float")
        if samples := self._threshold_photos():
            found = predict(open_detector(file), samples)
            thresholds = fit_thresholds([s.labels for s in samples], found, self.class_sets)
            file = replace(file, info=replace(file.info, thresholds=thresholds))
        return file

    def finish(self, at: Position) -> dict[str, Any]:
        notes: list[str] = []
        file = self._package(at, notes)
        file.save(self.out / "model.berry")
        val = self.photos.val[:: math.ceil(len(self.photos.val) / _MOST_VAL_PHOTOS) or 1]
        before = None
        if val and self.parent:
            try:
                before = self._summary(open_detector(self.parent), val)
            except UsageError:
                notes.append("the starting model has other classes, so there is no score for it")
        return {
            "model": str(self.out / "model.berry"),
            "precision": file.info.precision,
            "steps": at.step,
            "before": before,
            "after": self._summary(open_detector(file), val) if val else None,
            "notes": notes,
        }
