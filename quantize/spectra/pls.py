"""Partial least squares for many folds and filters at once.

PLS1 on spectra filtered by F is conjugate gradients on their covariance, preconditioned by F Fᵀ
(Phatak and de Hoog, 2002). So one covariance a fold serves every filter, and the coefficients
come out in terms of the unfiltered channels. That is what makes a search of thousands of models
take seconds; scikit-learn's PLSRegression gives the same coefficients, one model at a time.
"""

import numpy as np

from edge.core.reading import Floats


def pls_paths(covariances: Floats, crosses: Floats, filters: Floats, components: int) -> Floats:
    """Coefficients of (folds, filters, components, channels), for 1 to `components` of them.

    `covariances` is XᵀX (folds, channels, channels) and `crosses` Xᵀy (folds, channels), both of
    centred rows; `filters` is F Fᵀ (filters, channels, channels).
    """
    shape = (len(crosses), len(filters), components, crosses.shape[1])
    directions, images, paths = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    unexplained = np.repeat(crosses[:, None], len(filters), axis=1)
    least = 1e-13 * np.trace(covariances, axis1=1, axis2=2)[:, None, None]
    for step in range(components):
        weight = (unexplained.swapaxes(0, 1) @ filters).swapaxes(0, 1)
        length = np.sum(weight**2, axis=2, keepdims=True)
        overlap = images[:, :, :step] @ weight[..., None]
        weight = weight - (overlap.swapaxes(2, 3) @ directions[:, :, :step])[:, :, 0]
        image = weight @ covariances
        variance = np.sum(weight * image, axis=2, keepdims=True)
        # Past the rank of the rows there is only rounding error, and the path stands still.
        scale = 1 / np.sqrt(np.where(variance > least * length, variance, np.inf))
        directions[:, :, step], images[:, :, step] = weight * scale, image * scale
        amount = np.sum(directions[:, :, step] * unexplained, axis=2, keepdims=True)
        paths[:, :, step] = amount * directions[:, :, step]
        unexplained -= amount * images[:, :, step]
    return np.cumsum(paths, axis=2)
