# The service's deployments, for teams that register theirs with `prefect deploy`. `tailsmith serve` creates the
# same ones from the service file, with a form field for each condition.
# Repeat the last two for each contract. Their name must be the contract's.
name: tailsmith
pull: []  # the workers have Tailsmith installed

deployments:
  - name: training
    entrypoint: tailsmith_flows.service.gpu_flows.training_flow
    work_pool: {name: gpu}
    tags: [tailsmith]  # selects the runs that automations retry

  - name: generation
    entrypoint: tailsmith_flows.service.gpu_flows.generation_flow
    work_pool: {name: gpu}
    tags: [tailsmith]

  - name: simulated-air
    entrypoint: tailsmith_flows.service.cpu_flows.request_flow
    work_pool: {name: cpu}
    tags: [tailsmith, tailsmith-answering]  # the second tag selects the runs that notify
    parameters: {contract: simulated-air}

  - name: simulated-air
    entrypoint: tailsmith_flows.service.cpu_flows.refresh_flow
    work_pool: {name: cpu}
    tags: [tailsmith, tailsmith-answering]
    parameters: {contract: simulated-air}
    schedules: [{cron: "0 3 * * *", timezone: UTC}]
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}
