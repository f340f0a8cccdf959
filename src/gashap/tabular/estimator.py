"""Base classes of the scikit-learn estimators for binary classification."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import ClassifierTags, Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data


class BinaryEstimator(BaseEstimator):
    """An estimator that is fitted to a target with exactly two classes."""

    random_state: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags

    def _validate_training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[NDArray, NDArray, int]:
        """Set `classes_`, and return the features, the labels as 0 and 1, and a seed from `random_state`."""
        features, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(
                f"Only binary classification is supported; y has {len(self.classes_)} class(es)."
            )
        return features, labels, int(check_random_state(self.random_state).randint(2**31 - 1))


class BinaryClassifier(ClassifierMixin, BinaryEstimator):
    """Derives classes and probabilities from the log odds of a subclass's `decision_function`."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def predict(self, X: ArrayLike) -> NDArray:
        """Predict the class of each row of `X`."""
        is_positive = self.decision_function(X) > 0
        return self.classes_[is_positive.astype(int)]

    def predict_proba(self, X: ArrayLike) -> NDArray:
        """Predict the class probabilities, of shape (row_count, 2), in the order of `classes_`."""
        return expit(np.outer(self.decision_function(X), [-1, 1]))
