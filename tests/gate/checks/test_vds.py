"""The `vds` check detects a wrong distribution of values."""


def test_vds_fails_for_doubled_signals(trial):
    values = trial.transform_signals(trial.sample_real(), lambda signals: 2 * signals)
    assert "vds" in trial.validate(values, "vds").named("failed")
