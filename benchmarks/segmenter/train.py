"""Train the ventricle localiser and segmenter.

Needs PyTorch and ONNX. SCANS is a directory of annotated cines, in the format of `world new --anatomy`. The
package ships the two ONNX files in `models/all`; `evaluate` cross-validates with those in `models/fold-*`.

    train="python -m benchmarks.segmenter.train SCANS --exclude SCD0002601"
    $train models/painted --steps 1200 --real-fraction 0
    for fold in 0 1 2; do $train models/fold-$fold --initial models/painted --hold-out $fold; done
    $train models/all --initial models/fold-0 --steps 2500 --learning-rate 0.002
"""

import math
import random
from collections import deque
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.segmenter import FOLD_COUNT
from benchmarks.segmenter.scenes import (
    CROP_SIZE,
    THUMBNAIL_SIZE,
    PaintedScenes,
    RealScenes,
    Scenes,
    load_patient,
    make_crops,
    make_grid,
    make_thumbnails,
)

SCENE_COUNT, THUMBNAIL_BATCH_SIZE, CROP_BATCH_SIZE = 12, 12, 24
BUFFER_SIZE, BUFFER_FILL_STEPS = 2000, 60
WEIGHT_DECAY, MAX_GRADIENT_NORM = 0.05, 3.0
LOGITS_PER_PIXEL = 1.5


def make_convolution(
    input_channels: int, output_channels: int, kernel: int = 3, stride: int = 1
) -> nn.Module:
    convolution = nn.Conv2d(input_channels, output_channels, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(output_channels), nn.ReLU(inplace=True))


class UNet(nn.Module):
    """Three resolutions with additive skip connections. Returns the finest and the coarsest features."""

    def __init__(self) -> None:
        super().__init__()
        self.encode_fine = make_convolution(32, 32)
        self.encode_medium = nn.Sequential(make_convolution(32, 48, stride=2), make_convolution(48, 48))
        self.encode_coarse = nn.Sequential(
            make_convolution(48, 64, stride=2), make_convolution(64, 64), make_convolution(64, 64)
        )
        self.upsample_coarse = nn.Sequential(nn.Conv2d(64, 48, 1), nn.Upsample(scale_factor=2))
        self.decode_medium = make_convolution(48, 48)
        self.upsample_medium = nn.Sequential(nn.Conv2d(48, 32, 1), nn.Upsample(scale_factor=2))
        self.decode_fine = make_convolution(32, 32)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.encode_fine(features.contiguous(memory_format=torch.channels_last))
        medium = self.encode_medium(fine)
        coarse = self.encode_coarse(medium)
        medium = self.decode_medium(medium + self.upsample_coarse(coarse))
        return self.decode_fine(fine + self.upsample_medium(medium)), coarse


class Localiser(nn.Module):
    """From a cine's temporal mean and SD (2, 64, 64), in any units, to five maps (16, 16).

    The maps are the logit that the ventricle is centred in a cell, the x and y offset of its centre, and the
    logarithms of its cavity and epicardial radii. Lengths are in cells.
    """

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(make_convolution(3, 16, 4, 2), make_convolution(16, 32, stride=2))
        self.body, self.head = UNet(), nn.Conv2d(32, 5, 1)

    def forward(self, images: Tensor) -> Tensor:
        images = images - images.amin(dim=(2, 3), keepdim=True)
        images = images / (images.mean(dim=(2, 3), keepdim=True) + 1e-20)
        local_mean = functional.avg_pool2d(images[:, :1], 8)
        local_mean = functional.interpolate(local_mean, scale_factor=8, mode="bilinear")
        channels = torch.cat([images.sqrt(), images[:, :1] / (local_mean + 0.2)], dim=1)
        return self.head(self.body(self.stem(channels - 1))[0])


class Segmenter(nn.Module):
    """From crops (3, 48, 48) of end-diastole, end-systole and the temporal mean, in any units, to borders.

    Returns logits (4, 24, 24) of the diastolic and systolic cavity and of the diastolic and systolic
    epicardium's interior, and the logit that the crop shows a left ventricle.
    """

    def __init__(self) -> None:
        super().__init__()
        window = (torch.hypot(*make_grid(CROP_SIZE)) < 0.65).float()
        self.register_buffer("window", window / window.mean())
        self.stem, self.body = make_convolution(3, 32, 4, 2), UNet()
        self.head = nn.Sequential(make_convolution(32, 16), nn.Conv2d(16, 4, 1))
        self.classifier = nn.Conv2d(64, 1, 1)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        images = images - (images[:, :1] * self.window).mean(dim=(2, 3), keepdim=True)
        variance = (images[:, :1] * images[:, :1] * self.window).mean(dim=(2, 3), keepdim=True)
        fine, coarse = self.body(self.stem((images / (variance + 1e-20).sqrt()).clamp(-4, 4)))
        return 3 * self.head(fine), 3 * self.classifier(coarse).mean(dim=(1, 2, 3))


def compute_localiser_loss(maps: Tensor, targets: Tensor) -> Tensor:
    cell_count = maps.shape[-1] / 2
    x, y, inner, outer = targets.T[:, :, None, None] * cell_count
    cell_x, cell_y = (axis * cell_count for axis in make_grid(maps.shape[-1]))
    distance = torch.hypot(x - cell_x, y - cell_y) / (0.25 * inner).clamp(min=0.55)
    weights = (-0.5 * distance.square()).flatten(1).softmax(dim=1)
    error = torch.hypot(maps[:, 1] - (x - cell_x), maps[:, 2] - (y - cell_y) + 1e-6) / outer
    error = error + (maps[:, 3] - inner.log()).abs() + (maps[:, 4] - outer.log()).abs()
    return (
        functional.cross_entropy(maps[:, 0].flatten(1), weights)
        + 4 * (weights * error.flatten(1)).sum(1).mean()
    )


def compute_segmenter_loss(
    logits: Tensor, validity: Tensor, distances: Tensor, is_valid: Tensor, is_labelled: Tensor
) -> Tensor:
    """Cross-entropy on soft masks, plus the relative errors of the areas that are measured."""
    logits = functional.interpolate(logits.contiguous(), scale_factor=2, mode="bilinear")
    targets = (LOGITS_PER_PIXEL * distances).sigmoid()
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none").mean(dim=(2, 3))
    areas = torch.stack([logits.sigmoid(), targets]).sum(dim=(3, 4))
    areas = torch.cat([areas[..., :2], (areas[..., 2:] - areas[..., :2]).abs()], dim=2) + 30
    area_error = functional.smooth_l1_loss(*areas.log(), reduction="none", beta=0.02)
    border_loss = ((20 * entropy + area_error) * is_valid[:, None] * is_labelled).mean()
    return border_loss + 0.5 * functional.binary_cross_entropy_with_logits(validity, is_valid)


def export_networks(localiser: nn.Module, segmenter: nn.Module, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for name, network, shape, outputs in (
        ("localiser", localiser, (2, 2, THUMBNAIL_SIZE, THUMBNAIL_SIZE), ["maps"]),
        ("segmenter", segmenter, (2, 3, CROP_SIZE, CROP_SIZE), ["logits", "validity"]),
    ):
        torch.onnx.export(
            network.eval(),
            (torch.rand(shape),),
            directory / f"{name}.onnx",
            input_names=["images"],
            output_names=outputs,
            dynamic_axes={tensor: {0: "scans"} for tensor in ("images", *outputs)},
            dynamo=False,
        )


class ReplayBuffer:
    """Recent examples, each used several times, because rendering one costs more than training on it."""

    def __init__(self) -> None:
        self.examples: deque[tuple[Tensor, ...]] = deque(maxlen=BUFFER_SIZE)

    def add_batch(self, *tensors: Tensor) -> None:
        self.examples.extend(zip(*tensors, strict=True))

    def sample_batch(self, count: int) -> list[Tensor]:
        return list(map(torch.stack, zip(*random.choices(self.examples, k=count), strict=True)))


def reflect_images(images: Tensor, symmetry: int) -> Tensor:
    """Apply a symmetry of the square: bits 0 and 1 of `symmetry` negate x and y, and bit 2 swaps them."""
    images = images.flip([3 - bit for bit in (0, 1) if symmetry >> bit & 1])
    return images.transpose(2, 3) if symmetry & 4 else images


def reflect_circles(circles: Tensor, symmetry: int) -> Tensor:
    circles = circles * torch.tensor([1 - 2 * (symmetry & 1), 1 - (symmetry & 2), 1, 1])
    return circles[:, [1, 0, 2, 3]] if symmetry & 4 else circles


@click.command()
@click.argument("scan_directory", type=click.Path(exists=True, path_type=Path))
@click.argument("output_directory", type=click.Path(path_type=Path))
@click.option("--steps", "step_count", default=3000)
@click.option("--learning-rate", default=3e-3)
@click.option("--real-fraction", default=0.625, help="The other examples are painted.")
@click.option("--initial", type=click.Path(path_type=Path), help="The output directory of an earlier run.")
@click.option("--hold-out", type=int, help=f"Leave out the files whose index is this, modulo {FOLD_COUNT}.")
@click.option("--exclude", multiple=True, help="The id of a patient to leave out.")
def main(
    scan_directory: Path,
    output_directory: Path,
    step_count: int,
    learning_rate: float,
    real_fraction: float,
    initial: Path | None,
    hold_out: int | None,
    exclude: tuple[str, ...],
) -> None:
    torch.set_flush_denormal(True)
    random.seed(f"{step_count} {hold_out}")
    torch.manual_seed(random.getrandbits(32))
    records = [
        load_patient(path)
        for index, path in enumerate(sorted(scan_directory.glob("*.npz")))
        if index % FOLD_COUNT != hold_out and path.stem not in exclude
    ]
    patients = {name: torch.tensor(np.array([row[name] for row in records], "f4")) for name in records[0]}
    localiser, segmenter = networks = nn.ModuleList([Localiser(), Segmenter()])
    if initial:
        networks.load_state_dict(torch.load(initial / "weights.pt"))
    networks.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(
        networks.parameters(), betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True
    )
    thumbnail_buffer, crop_buffer, losses = ReplayBuffer(), ReplayBuffer(), torch.zeros(2)

    def sample_scenes() -> Scenes:
        if random.random() < real_fraction:
            return RealScenes(patients, torch.randint(len(records), (SCENE_COUNT,)))
        return PaintedScenes(SCENE_COUNT)

    for step in range(-BUFFER_FILL_STEPS, step_count):
        if step % 4 == 0:
            thumbnail_buffer.add_batch(*make_thumbnails(sample_scenes()))
        scenes = sample_scenes()
        is_labelled = torch.tensor([1.0, 1.0, 1.0, isinstance(scenes, PaintedScenes)]).expand(SCENE_COUNT, 4)
        crop_buffer.add_batch(*make_crops(scenes), is_labelled)
        if step < 0:
            continue
        schedule = min((step + 1) / 50, (1 + math.cos(math.pi * step / step_count)) / 2)
        optimiser.param_groups[0]["lr"] = learning_rate * schedule
        symmetry = step % 8
        thumbnails, circles = thumbnail_buffer.sample_batch(THUMBNAIL_BATCH_SIZE)
        crops, distances, is_valid, is_labelled = crop_buffer.sample_batch(CROP_BATCH_SIZE)
        maps = localiser(reflect_images(thumbnails, symmetry))
        logits, validity = segmenter(reflect_images(crops, symmetry))
        step_losses = torch.stack(
            [
                compute_localiser_loss(maps, reflect_circles(circles, symmetry)),
                compute_segmenter_loss(
                    logits, validity, reflect_images(distances, symmetry), is_valid, is_labelled
                ),
            ]
        )
        optimiser.zero_grad()
        step_losses.sum().backward()
        for network in networks:
            nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM)
        optimiser.step()
        losses.lerp_(step_losses.detach(), 0.01)
        if step % 250 == 249:
            print(
                f"Step {step + 1}: localiser loss {losses[0]:.3f}, segmenter loss {losses[1]:.3f}", flush=True
            )
    export_networks(localiser, segmenter, output_directory)
    torch.save(networks.state_dict(), output_directory / "weights.pt")


if __name__ == "__main__":
    main()
