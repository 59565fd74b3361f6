"""Every path format of the store. Paths are relative to the store's root and use forward slashes.

A bundle is a directory of checksummed files, such as a model.

    datasets/<source>/<scenario>/v<N>/      a published version
    datasets/<source>/<scenario>/marks/     withdrawals, promotions and attachments of its versions
    rejected/<source>/<scenario>/<run>/     a run that the gate rejected
    validated/<source>/<scenario>/<run>/    external windows that passed the gate
    models/<source>/<key>/                  a trained model
    checkpoints/<source>/<key>/             the checkpoints of a model in training
    sources/<source>/<key>/                 ingested windows
    real/<source>/<key>/                    the same windows as Parquet
    drafts/<name>/                          a run in progress, or a lock
    status/<source>/                        what `tailsmith list` needs to detect stale datasets

In parameters, `source_name` is a contract's name and `dataset` is "<source>/<scenario>".
"""

DATASETS_ROOT = "datasets"
REJECTED_ROOT = "rejected"
VALIDATED_ROOT = "validated"
MODELS_ROOT = "models"
CHECKPOINTS_ROOT = "checkpoints"
SOURCES_ROOT = "sources"
REAL_ROOT = "real"
DRAFTS_ROOT = "drafts"
STATUS_ROOT = "status"

# These hold runs that are kept but not published.
UNPUBLISHED_ROOTS = (REJECTED_ROOT, VALIDATED_ROOT)
# These hold Parquet files that Tailsmith wrote, which must never be ingested as a source.
OUTPUT_ROOTS = (DATASETS_ROOT, REJECTED_ROOT, DRAFTS_ROOT, REAL_ROOT)

# In the store's root.
INDEX_FILE = "index.html"
PROBE_FILE = ".probe"  # on S3, to test for conditional writes

# In the directory of a version, an unpublished run or a draft.
DATA_DIRECTORY = "data"
MANIFEST_FILE = "manifest.json"
REPORT_FILE = "report.html"
WINDOWS_FILE = "windows.parquet"
EXPECTATIONS_FILE = "expectations.json"
ORIGINS_FILE = "origins.parquet"
CLAIM_FILE = ".claim"
LEASE_FILE = ".lease"

# Attachments: added to a version or run after it was published.
UTILITY_RESULT_FILE = "utility.json"
UTILITY_REPORT_FILE = "utility.html"

# In the directory of a bundle.
CHECKSUMS_FILE = "checksums.json"
SCHEMA_FILE = "schema.json"  # of ingested windows


def get_dataset_directory(dataset: str) -> str:
    """Return the directory that holds the versions of `dataset`."""
    return f"{DATASETS_ROOT}/{dataset}"


def get_version_directory(dataset: str, number: int | str) -> str:
    """Return the directory of version `number` of `dataset`."""
    return f"{get_dataset_directory(dataset)}/v{number}"


def get_latest_pointer_path(dataset: str) -> str:
    """Return the file that names the latest version of `dataset`, for readers without Tailsmith."""
    return f"{get_dataset_directory(dataset)}/latest.json"


def get_sidecar_path(dataset: str, version_name: str, file_name: str) -> str:
    """Return the path of `file_name` in `marks/`, for the version `version_name` ("v3") of `dataset`."""
    return f"{get_dataset_directory(dataset)}/marks/{version_name}.{file_name}"


def get_rejected_runs_directory(dataset: str) -> str:
    """Return the directory that holds the rejected runs of `dataset`."""
    return f"{REJECTED_ROOT}/{dataset}"


def get_run_directory(root: str, dataset: str, run_name: str) -> str:
    """Return the directory of the run `run_name` of `dataset` under `root`, one of `UNPUBLISHED_ROOTS`."""
    return f"{root}/{dataset}/{run_name}"


def get_models_directory(source_name: str) -> str:
    """Return the directory that holds every model of `source_name`."""
    return f"{MODELS_ROOT}/{source_name}"


def get_model_directory(source_name: str, model_key: str) -> str:
    """Return the directory of the model `model_key` of `source_name`."""
    return f"{get_models_directory(source_name)}/{model_key}"


def get_checkpoint_directory(source_name: str, model_key: str) -> str:
    """Return the directory for the training checkpoints of the model `model_key` of `source_name`."""
    return f"{CHECKPOINTS_ROOT}/{source_name}/{model_key}"


def get_source_directory(source_name: str, ingest_key: str) -> str:
    """Return the directory of the ingested windows `ingest_key` of `source_name`."""
    return f"{SOURCES_ROOT}/{source_name}/{ingest_key}"


def get_real_directory(source_directory: str) -> str:
    """Return the directory for the Parquet copy of the ingested windows in `source_directory`."""
    return source_directory.replace(f"{SOURCES_ROOT}/", f"{REAL_ROOT}/", 1)


def get_draft_directory(name: str) -> str:
    """Return the directory of the draft or lock `name`."""
    return f"{DRAFTS_ROOT}/{name}"


def get_claim_attempts_directory(draft_directory: str) -> str:
    """Return the directory where `draft_directory` records each version number that it tried to claim."""
    return f"{draft_directory}/tried"


def get_source_status_path(source_name: str) -> str:
    """Return the file that records which windows of `source_name` the last run ingested."""
    return f"{STATUS_ROOT}/{source_name}/.source.json"


def get_refresh_status_path(dataset: str) -> str:
    """Return the file that records how the last scheduled refresh of `dataset` ended."""
    return f"{STATUS_ROOT}/{dataset}/refresh.json"


def get_bundle_file_path(directory: str, file_name: str, checksum: str) -> str:
    """Return the path of `file_name` in the bundle `directory`, given the `checksum` of its content."""
    return f"{directory}/{checksum[:8]}.{file_name}"


def get_source_name(dataset: str) -> str:
    """Return the source part of `dataset`."""
    return dataset.partition("/")[0]


def get_dataset_name(run_directory: str) -> str:
    """Return "<source>/<scenario>" for the `run_directory` of a version or an unpublished run."""
    return "/".join(run_directory.split("/")[1:3])


def get_base_name(path: str) -> str:
    """Return the last component of `path`, such as a draft's name or a model's key."""
    return path.rpartition("/")[2]


def is_under_root(path: str, root: str) -> bool:
    """Return whether `path` is inside the top-level directory `root`, such as `SOURCES_ROOT`."""
    return path.startswith(f"{root}/")


def is_data_file(file_name: str) -> bool:
    """Return whether `file_name`, relative to the directory of a version, is in its `data/` directory."""
    return file_name.startswith(f"{DATA_DIRECTORY}/")
