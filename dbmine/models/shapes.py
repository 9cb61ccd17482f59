"""The columns of the tables that measure a model."""

EVALUATIONS: dict[str | None, dict[str, str]] = {
    None: {"metric": "VARCHAR", "class": "VARCHAR", "value": "DOUBLE"},
    "confusion": {"actual": "VARCHAR", "predicted": "VARCHAR", "count": "BIGINT"},
    "roc": {
        "class": "VARCHAR",
        **dict.fromkeys(["threshold", "false_positive_rate", "true_positive_rate"], "DOUBLE"),
    },
    "lift": {
        "class": "VARCHAR",
        "decile": "INTEGER",
        **dict.fromkeys(["rows", "positives", "rate", "lift", "cumulative_lift", "gain"], "DOUBLE"),
    },
    "thresholds": {
        "class": "VARCHAR",
        **dict.fromkeys(["threshold", "precision", "recall", "f1"], "DOUBLE"),
        "flagged": "BIGINT",
        "flagged_share": "DOUBLE",
    },
    "calibration": {
        "class": "VARCHAR",
        "bin": "INTEGER",
        "rows": "BIGINT",
        **dict.fromkeys(["min_probability", "max_probability", "mean_probability", "rate"], "DOUBLE"),
    },
}
IMPORTANCE = {"column_name": "VARCHAR", "importance": "DOUBLE", "std": "DOUBLE"}
