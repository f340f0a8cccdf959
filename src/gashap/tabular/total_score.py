"""The total score: the unit-weighted sum of the features, as an additional model input.

Screening instruments are scored by summing their items, and a small sample estimates one common weight
better than many separate ones. With the total as an input, a regularized model can weight all items
equally at a small penalty, and still deviate where the data support it.
"""

import numpy as np
from numpy.typing import NDArray


def compute_feature_signs(features: NDArray, labels: NDArray) -> NDArray:
    """Return +1 for each column of `features` whose mean is higher in class 1, and -1 where it is lower."""
    return np.sign(features[labels == 1].mean(axis=0) - features[labels == 0].mean(axis=0))


def compute_total_weights(features: NDArray, signs: NDArray, target_std: float) -> NDArray:
    """Compute the weights that map centered features to their total score.

    Parameters
    ----------
    features, signs
        Shapes (row_count, feature_count) and (feature_count,).
    target_std
        The standard deviation of the total. The larger it is, the smaller the total's weight penalty.
    """
    total_std = (features @ signs).std()
    return signs * (target_std / total_std if total_std > 1e-6 else 0.0)
