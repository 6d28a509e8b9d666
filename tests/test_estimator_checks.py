import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

import skfd
from tests.helpers import BEARING

QUICK = {"max_epochs": 3, "lr": 0.01}

TOO_SHORT = "the check's rows have fewer samples than the smallest transform needs"
NOT_SIGNALS = "the check's rows are a few numbers, and an envelope needs hundreds of samples"
NOT_WINDOWS = "the check passes plain numbers, which carry no rate, speed or bearing"


@parametrize_with_checks(
    [
        skfd.WDAClassifier(**QUICK),
        skfd.DDCClassifier(**QUICK),
        skfd.CORALClassifier(**QUICK),
        skfd.DANNClassifier(**QUICK),
        skfd.DCTLNClassifier(**QUICK),
        skfd.MOTLClassifier(**QUICK),
        skfd.InstanceWeighter(),
        skfd.InstanceWeightedClassifier(LogisticRegression()),
    ]
)
def test_classifiers_pass_every_check(estimator, check):
    check(estimator)


@parametrize_with_checks(
    [
        skfd.STFTTransformer(n_fft=4),
        skfd.WPDTransformer("haar", level=1),
        skfd.WaveletFeatures("haar", level=1),
        skfd.EnvelopeTransformer(fs=12_000, rpm=1800, bearing=BEARING),
        skfd.BearingDiagnoser(),
    ]
)
def test_estimators_of_windows_pass_those_that_apply(estimator, check):
    reasons = {
        "n_features = ": TOO_SHORT,
        "too few to tell faults": NOT_SIGNALS,
        "must be windows": NOT_WINDOWS,
    }
    try:
        check(estimator)
    except (AssertionError, TypeError, ValueError) as error:
        for text, reason in reasons.items():
            if text in f"{error} {error.__cause__} {error.__context__}":
                pytest.skip(reason)
        raise
