"""A pinhole camera and a stick plant, written apart from the product's own geometry."""

import math

import numpy as np

from berrysight.station.simulator import SimulatedRig
from berrysight.station.watcher import Watcher

FOCAL_PX, WIDTH, HEIGHT, DISTANCE_MM = 700.0, 640, 480, 300.0
FIELD_OF_VIEW_DEG = 2 * math.degrees(math.atan(WIDTH / 2 / FOCAL_PX))


def stick_plant(bend_deg, azimuth_deg, offset=(5, -3), lean=0.08):
    """P1, P2 and P3 in mm as (complex ground position, height). It leans towards its arch."""
    out, up = 25 * math.cos(math.radians(bend_deg / 2)), 25 * math.sin(math.radians(bend_deg / 2))
    side = (np.array([0, out, 0]) + 1j * np.array([up, 0, -up])) * np.exp(-1j * lean)
    return side.real * np.exp(1j * math.radians(azimuth_deg)) + complex(*offset), side.imag


def seen(plant, turn_deg, tilt_deg=0.0, mirrored=False, axis_mm=0.0):
    """(3, 3) x, y and confidence, after the table has turned anticlockwise."""
    ground = plant[0] * np.exp(1j * math.radians(turn_deg))
    # Looking down, what is far appears high, and what is high is near.
    profile = (ground.imag + 1j * plant[1]) * np.exp(1j * math.radians(tilt_deg))
    depth = DISTANCE_MM + profile.real
    x = (ground.real + axis_mm) * FOCAL_PX / depth * (-1 if mirrored else 1)
    return np.column_stack(
        [WIDTH / 2 + x, HEIGHT / 2 - profile.imag * FOCAL_PX / depth, np.ones(3)]
    )


class StickRig(SimulatedRig):
    """The simulated table with a stick plant on it. Keypoints go straight to `find`."""

    def __init__(self, sense=1, noise_px=0.5, **camera):
        super().__init__(360.0, 3600.0)
        self.sense, self.noise_px, self.camera = sense, noise_px, camera
        self.rng = np.random.default_rng(0)
        self.put(130, 0)

    def put(self, bend_deg, azimuth_deg, slips_at_s=math.inf):
        self.load(self.scene)
        self.plant, self.azimuth_deg = stick_plant(bend_deg, azimuth_deg), azimuth_deg
        self.slips_at_s = self.clock() + slips_at_s

    def scene(self, turn_deg, speed):
        self.turn_deg = self.sense * turn_deg - 20 * (self.clock() > self.slips_at_s)
        return np.broadcast_to(self.rng.integers(0, 255, 3, np.uint8), (HEIGHT, WIDTH, 3))

    def find(self, rgb):
        noise = self.rng.normal(0, self.noise_px, (3, 3)) * (1, 1, 0)
        return seen(self.plant, self.turn_deg, **self.camera) + noise

    def facing_deg(self):
        return self.azimuth_deg + self.sense * self.settle()

    def watcher(self, rig):
        return Watcher(rig, self, self, lambda rgb: self.find(rgb), self.clock)
