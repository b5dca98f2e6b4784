"""Seeded scans with known faults, and how far a found geometry is from the true one."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
SAMPLES = ("grains", "foam", "rods", "tube", "wide")
FAULTS = ("none", "tilt", "cone", "row", "slant", "arc", "jitter", "drift", "uneven")


@dataclass
class Circle:
    """A geometry as docs/geometry.md has it, in pixels and radians."""

    shape: tuple[int, int]
    theta: Array
    center: float
    source_to_axis: float = np.inf
    center_row: float | None = None
    tilt: float = 0.0
    slant: float = 0.0
    lamino: float = 0.0
    shifts: Array = field(default_factory=lambda: np.zeros((1, 2)))

    def vectors(self) -> Array:
        def turned(angle: Any, first: Array, second: Array) -> tuple[Array, Array]:
            cos, sin = np.cos(angle), np.sin(angle)
            return cos * first + sin * second, cos * second - sin * first

        x, y, z = np.eye(3)
        across, along = turned(self.theta[:, None], x, y)
        along, up = turned(self.lamino, along, z)
        column, row = turned(self.tilt, turned(self.slant, across, along)[0], up)
        rows, columns = self.shape
        level = (rows - 1) / 2 if self.center_row is None else self.center_row
        offset = np.array([(columns - 1) / 2 - self.center, (rows - 1) / 2 - level]) - self.shifts
        middle = offset[:, :1] * column + offset[:, 1:] * row
        return np.hstack([-min(self.source_to_axis, 1e7) * along, middle, column, row])


def project(shape: tuple[int, int], vectors: Array, ellipsoids: Array) -> Array:
    """Exact line integrals of rows of x, y, z, three radii and a value."""
    down, across = np.indices(shape)[..., None] - (np.reshape(shape, (2, 1, 1, 1)) - 1) / 2
    images = np.zeros((len(vectors), *shape))
    for image, (source, middle, column, row) in zip(images, vectors.reshape(-1, 4, 3), strict=True):
        pixel = (middle + across * column + down * row).reshape(-1, 3)
        ray = (pixel - source) / np.linalg.norm(pixel - source, axis=1, keepdims=True)
        place, scale = ellipsoids[:, :3], ellipsoids[:, 3:6] ** -2
        a = ray**2 @ scale.T
        b = (ray * pixel) @ scale.T - ray @ (scale * place).T
        c = pixel**2 @ scale.T - 2 * pixel @ (scale * place).T + (scale * place**2).sum(1) - 1
        image[:] = (2 * np.sqrt(np.maximum(b * b - a * c, 0)) / a @ ellipsoids[:, 6]).reshape(shape)
    return images


def sample(kind: str, radius: float, height: float, random: np.random.Generator) -> Array:
    radius *= random.uniform(1.4, 2.5) if kind == "wide" else random.uniform(0.6, 0.95)
    count = {"grains": 14, "foam": 40, "rods": 6, "tube": 3, "wide": 40}[kind]
    size = radius * random.uniform(0.04, 0.12 if count > 20 else 0.2, (count, 1))
    away = (radius - 1.3 * size[:, 0]) * np.sqrt(random.random(count))
    turn = random.uniform(0, 2 * np.pi, count)
    place = np.c_[
        away * np.cos(turn), away * np.sin(turn), random.uniform(-0.5, 0.5, count) * height
    ]
    radii = size * random.uniform(0.7, 1.3, (count, 3)) * [1, 1, 30 if kind == "rods" else 1]
    parts = np.c_[place, radii, np.full(count, -0.5 if kind == "foam" else 2.0)]
    body = [0, 0, 0, radius, radius * (1 if kind == "tube" else 0.85), 30 * radius, 1]
    bodies = [] if kind in ("grains", "rods") else [body]
    hollow = [[0, 0, 0, 0.9 * radius, 0.9 * radius, 30 * radius, -0.8]] if kind == "tube" else []
    return np.vstack([parts, *bodies, *hollow])


def scan(seed: int, fault: str = "none") -> tuple[NDArray[np.float32], Circle, str]:
    """Attenuation with some of noise, rings, hardening and a vignette; its geometry; its name."""
    random = np.random.default_rng(seed)
    columns = int(random.integers(64, 180))
    is_flat = fault in ("none", "cone", "arc") and random.random() < 0.3
    rows = int(random.choice([1, 4])) if is_flat else int(random.integers(20, 64))
    arcs: dict[str, list[float]]
    arcs = {"none": [120, 150, 180, 180, 230, 360, 360], "arc": [random.uniform(190, 350)]}
    arc = random.choice(arcs.get(fault, [180, 230, 360]))
    count = int(random.integers(60, 240))
    circle = Circle((rows, columns), np.radians(arc) * np.arange(count) / count, 0.0)
    circle.center = (columns - 1) / 2 + random.uniform(-0.04, 0.04) * columns
    sign, time = random.choice([-1, 1]), np.linspace(0, 1, count)[:, None]
    if fault in ("cone", "row", "slant"):
        circle.source_to_axis = columns * random.uniform(1.5, 5)
        circle.theta *= random.choice([-1, 1])
    if fault == "tilt":
        circle.tilt = sign * np.radians(random.uniform(0.7, 4))
    elif fault == "row":
        circle.center_row = (rows - 1) / 2 + sign * rows * random.uniform(0.2, 0.5)
    elif fault == "slant":
        circle.slant = sign * np.radians(random.uniform(4, 8))
    elif fault == "jitter":
        circle.shifts = random.normal(0, random.uniform(0.4, 2), (count, 2))
    elif fault == "drift":
        circle.shifts = random.uniform(-4, 4, 2) * np.exp(-3 * time) + 0.5 * np.sin(9 * time)
    elif fault == "uneven":
        circle.theta += np.radians(random.normal(0, 1, count))

    kind = SAMPLES[seed % len(SAMPLES)]
    vectors = circle.vectors()
    ellipsoids = sample(kind, 0.45 * columns, rows, random)
    ellipsoids[:, 2] += vectors[:, 5].mean()
    lines = project(circle.shape, vectors, ellipsoids)
    lines *= random.uniform(0.5, 2.5) / lines.max()
    noise, rings, hardening, vignette = random.random(4) * (random.random(4) < [0.9, 0.4, 0.4, 0.3])
    lines -= 0.15 * hardening * lines**2 / lines.max()
    lines += 0.1 * vignette * (np.linspace(-1, 1, columns) - random.uniform(-0.5, 0.5)) ** 2
    lines += 0.1 * rings * random.normal(size=circle.shape) * (random.random(circle.shape) < 0.1)
    lines += 0.02 * noise * random.normal(size=lines.shape) * np.exp(lines / 2)
    return lines.astype(np.float32), circle, f"{kind} {lines.shape} over {arc:.0f}°"


def found_vectors(shape: tuple[int, int], found: dict[str, Any]) -> Array:
    """From what `backray.calibrate` returns."""
    if "vectors" not in found:
        return Circle(shape, **{k: v for k, v in found.items() if k != "pixel_size"}).vectors()
    vectors: Array = found["vectors"].copy()
    vectors[:, :3] *= -1e7 if found["beam"] == "parallel" else 1
    return vectors


def blur(shape: tuple[int, int], true: Array, found: Array) -> float:
    """How far voxels are from where the frames have them, in pixels: the RMS of the worst voxel.

    Each is first put where it fits best, since no scan shows where its sample is.
    """

    def rays(vectors: Array, pixels: Array) -> tuple[Array, Array]:
        source, middle, column, row = vectors.reshape(-1, 4, 3).transpose(1, 0, 2)
        place = middle + pixels[:, :1] * column + pixels[:, 1:] * row
        return place, (place - source) / np.linalg.norm(place - source, axis=1, keepdims=True)

    source, middle, column, row = true.reshape(-1, 4, 3).transpose(1, 0, 2)
    worst = 0.0
    for turn in range(8):
        point = 0.35 * shape[1] * np.array([np.cos(turn), np.sin(turn), 0])
        point[2] = middle[:, 2].mean() + 0.35 * (shape[0] - 1) * (-1) ** turn
        basis = np.stack([column, row, (source - point) / 1e3], axis=2)
        pixels = np.linalg.solve(basis, (point - middle)[..., None])[:, :2, 0]
        place, ray = rays(found, pixels)
        across = np.eye(3) - ray[:, :, None] * ray[:, None]
        best = np.linalg.solve(across.sum(0), np.einsum("vij,vj->i", across, place))
        misses = np.einsum("vij,vj->vi", across, place - best)
        worst = max(worst, float(np.sqrt((misses**2).sum(1).mean())))
    return worst
