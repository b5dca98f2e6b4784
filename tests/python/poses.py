"""Tables of views, and balls whose line integrals along any of them are exact."""

import numpy as np
from scipy.spatial.transform import Rotation

ROWS, COLUMNS = SHAPE = 44, 64
# x, y, z and radius in voxels, and value.
BALLS = [(0, 0, 0, 17, 0.01), (8, 5, 3, 5, 0.02), (-9, -6, -5, 4, -0.006)]
TURN = np.radians(np.arange(120) * 3.0)


def circle(theta=TURN, source=150.0, heights=0.0, aside=0.0, aspect=1.0):
    """The detector is twice as far as the axis, where a pixel is 1 wide."""
    cos, sin, zero = np.cos(theta), np.sin(theta), 0 * theta
    across, along, up = np.c_[cos, sin, zero], np.c_[-sin, cos, zero], np.c_[zero, zero, zero + 1]
    lift = up * np.reshape(heights, (-1, 1))
    middle = source * along + 2 * aside * across
    return np.hstack([lift - source * along, lift + middle, 2 * across, 2 * aspect * up])


def turned(views, turns, parts=slice(None)):
    """With some of the four vectors of each view turned by a rotation vector of its own."""
    table = views.reshape(-1, 4, 3).copy()
    matrices = Rotation.from_rotvec(np.broadcast_to(turns, (len(views), 3)).copy()).as_matrix()
    table[:, parts] = np.einsum("vij,vkj->vki", matrices, table[:, parts])
    return table.reshape(-1, 12)


def rolled(views, radians):
    normal = np.cross(views[:, 6:9], views[:, 9:])
    return turned(views, radians * normal / np.linalg.norm(normal, axis=1)[:, None], slice(2, 4))


def scattered(count, seed=0):
    """From all sides, with a detector that is rolled and slanted."""
    random = np.random.default_rng(seed)
    views = turned(circle(np.zeros(count)), random.normal(0, 0.1, (count, 3)), slice(2, 4))
    return turned(views, Rotation.random(count, random).as_rotvec())


def project(views, shape=SHAPE, balls=BALLS, parallel=False):
    down, across = (np.indices(shape) - (np.reshape(shape, (2, 1, 1)) - 1) / 2)[..., None]
    frames = np.zeros((len(views), *shape), "f4")
    for frame, (source, middle, column, row) in zip(frames, views.reshape(-1, 4, 3), strict=True):
        pixels = middle + across * column + down * row
        rays = source + 0 * pixels if parallel else pixels - source
        rays /= np.linalg.norm(rays, axis=2, keepdims=True)
        for *place, radius, value in balls:
            miss = np.linalg.norm(np.cross(pixels - place, rays), axis=2)
            frame += 2 * value * np.sqrt(np.maximum(radius**2 - miss**2, 0))
    return frames


def _depths(shape, voxel, balls, degrees):
    """How far each voxel is inside each ball."""
    z, y, x = voxel * (np.indices(shape) - (np.reshape(shape, (3, 1, 1, 1)) - 1) / 2)
    turn = Rotation.from_euler("zxy", degrees, degrees=True)
    for *place, radius, value in balls:
        yield value, radius - np.linalg.norm(np.stack([x, -y, z], -1) - turn.apply(place), axis=-1)


def sampled(shape, voxel=1.0, balls=BALLS, degrees=(0, 0, 0)):
    """Attenuation per voxel, with edges one voxel soft."""
    parts = _depths(shape, voxel, balls, degrees)
    return voxel * sum(value * np.clip(depth / voxel + 0.5, 0, 1) for value, depth in parts)


def misfit(volume, voxel=1.0, balls=BALLS, degrees=(0, 0, 0)):
    """The RMS error in and near the balls but away from their surfaces, over the first's value."""
    depths = np.array([depth for _, depth in _depths(volume.shape, voxel, balls, degrees)])
    smooth = (abs(depths).min(0) > max(2, 1.5 * voxel)) & (depths.max(0) > -4)
    assert smooth.sum() > 100
    errors = (volume - sampled(volume.shape, voxel, balls, degrees))[smooth]
    return np.sqrt(np.mean(errors**2)) / voxel / balls[0][4]
