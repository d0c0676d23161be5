"""Stem-YOLO's measures of angle error (its section 2.7)."""

import numpy as np


def bend_errors(true_deg: np.ndarray, found_deg: np.ndarray) -> dict[str, float | None]:
    """MAE, RMSE, mean relative error and the errors' standard deviation; None with no pairs."""
    names = ("bend_mae_deg", "bend_rmse_deg", "bend_mre", "bend_sd_deg")
    if not len(true_deg):
        return dict.fromkeys(names)
    errors = found_deg - true_deg
    values = (
        np.abs(errors).mean(),
        np.sqrt((errors**2).mean()),
        (np.abs(errors) / np.maximum(true_deg, 1)).mean(),
        errors.std(ddof=int(len(errors) > 1)),
    )
    return dict(zip(names, map(float, values), strict=True))
