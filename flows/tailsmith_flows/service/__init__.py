"""The service: Prefect's server, pools and workers, with the flows that they run."""
