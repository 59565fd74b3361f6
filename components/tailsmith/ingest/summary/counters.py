"""The labels of the counters in the ingest statistics, by their stored keys."""

# Each follows a count. `inspect` and `init` recognize them among the stored remarks by this exact text.
SKIPPED_FILES_REMARK = "of the files went unread: a source is either Parquet or CSV"
EXCLUDED_FILES_REMARK = "of the files went unread: they match 'exclude'"
TRANSPOSED_FILES_REMARK = "of the files had one line for each column, and so were read transposed"
FILE_REMARKS = (SKIPPED_FILES_REMARK, EXCLUDED_FILES_REMARK, TRANSPOSED_FILES_REMARK)

ROW_COUNTER_LABELS = {
    "rows": "Rows read",
    "rows_malformed": "Lines dropped for having too few or too many fields",
    "rows_without_time_or_entity": "Rows dropped for having no time or entity",
    "rows_with_unreadable_time": "Rows dropped for a time that could not be parsed",
    "rows_with_stray_time": "Rows dropped for a time far from all others",
    "rows_filtered": "Rows excluded by 'where'",
    "rows_hidden": "Rows excluded by 'train_until'",
    "rows_of_other_parameters": "Rows of parameters that the contract does not name",
    "rows_off_grid": "Rows off the regular time grid",
    "rows_merged": "Rows merged with another in the same step",
    "steps_without_a_row": "Steps without a row",
    "steps_in_no_window": "Steps with readings that lie in no complete window",
    "series_without_a_window": "Series without a complete window",
}
WINDOW_COUNTER_LABELS = {
    "training": "Windows for training",
    "overlapping_for_training": "Overlapping windows added for training",
    "partial_for_training": "Partial windows added for training",
    "held_out": "Windows held out",
    "lost_to_gaps": "Windows dropped for gaps",
    "lost_between_sides": "Windows dropped to separate training from held-out data",
    "left_out_of_sample": "Common windows dropped by subsampling",
}
COLUMN_COUNTER_LABELS = {
    "missing": "missing",
    "coded_missing": "of which sentinels",
    "flagged": "of which flagged",
    "out_of_bounds": "out of bounds",
    "filled": "steps filled",
    "short_gaps": "short gaps filled",
    "long_gaps": "long gaps left",
}
