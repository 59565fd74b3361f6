# The service as the containers see it. This directory is mounted read-only at /service.
store: /store            # a volume; or s3://bucket/prefix
state: /state            # a volume, with the generated password
server: {host: 0.0.0.0}  # inside the container; compose publishes the port on 127.0.0.1 only
contracts:
  - file: contract.yaml
    scenarios: [heatwave.yaml]
    schedule: 0 3 * * *
