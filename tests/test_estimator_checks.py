from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

import skfd
from tests.helpers import BEARING

QUICK = {"max_epochs": 3, "lr": 0.01}

# The checks that fit on a table of two or three columns.
FIT_NARROW_ROWS = """
    dict_unchanged dont_overwrite_parameters estimators_fit_returns_self estimators_nan_inf
    estimators_overwrite_params estimators_pickle f_contiguous_array_estimator fit2d_predict1d
    fit_check_is_fitted fit_idempotent fit_score_takes_y methods_sample_order_invariance
    methods_subset_invariance n_features_in pipeline_consistency readonly_memmap_input
    transformer_data_not_an_array transformer_general transformer_preserve_dtypes
"""
# Those that fit on up to ten.
FIT_SHORT_ROWS = f"""{FIT_NARROW_ROWS}
    dtype_object estimators_dtypes fit2d_1feature fit2d_1sample n_features_in_after_fitting
    positive_only_tag_during_fit
"""
# And those that expect a classifier to take plain numbers, or to refuse them in certain words.
PASS_NUMBERS = f"""{FIT_SHORT_ROWS}
    classifier_data_not_an_array classifiers_classes classifiers_one_label
    classifiers_regression_target classifiers_train complex_data estimator_sparse_array
    estimator_sparse_matrix estimator_sparse_tag estimators_empty_data_messages fit1d
    requires_y_none supervised_y_2d supervised_y_no_nan
"""


def expected_to_fail(estimator):
    names, reason = FIT_NARROW_ROWS, "the smallest transform needs four samples"
    if isinstance(estimator, skfd.EnvelopeTransformer):
        names, reason = FIT_SHORT_ROWS, "an envelope needs hundreds of samples"
    if isinstance(estimator, skfd.BearingDiagnoser):
        names, reason = PASS_NUMBERS, "plain numbers carry no rate, speed or bearing"
    return {f"check_{name}": reason for name in names.split()}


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
    ],
    expected_failed_checks=expected_to_fail,
    xfail_strict=True,
)
def test_estimators_of_windows_pass_the_others(estimator, check):
    check(estimator)
