"""A pinhole camera and a stick plant, written apart from the product's own geometry."""

import math

import numpy as np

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
