# The gpu pool's job template: one Job with one GPU for each run. Name it under `workers.kubernetes` in the
# service file. It has no variables, so no run can choose its own image, command or environment.
variables: {type: object, properties: {}}
job_configuration:
  namespace: tailsmith
  stream_output: false
  job_manifest:
    apiVersion: batch/v1
    kind: Job
    metadata: {namespace: tailsmith, generateName: tailsmith-gpu-, labels: {}, annotations: {}}
    spec:
      backoffLimit: 0  # the service retries crashed runs itself
      ttlSecondsAfterFinished: 3600
      template:
        spec:
          # Prefect's worker requires these two keys here.
          parallelism: 1
          completions: 1
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true, runAsUser: 10001, seccompProfile: {type: RuntimeDefault}}
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
          volumes:
            - {name: service, configMap: {name: tailsmith-service}}
            - {name: home, emptyDir: {}}
          containers:
            - name: prefect-job
              image: tailsmith  # your registry's copy
              command: [env]  # in place of the entry point; the worker adds its own command as arguments
              env:
                - {name: TAILSMITH_DEVICE, value: cuda}
                - {name: PREFECT_FLOWS_HEARTBEAT_FREQUENCY, value: "30"}
                - {name: PREFECT_LOGGING_EXTRA_LOGGERS, value: tailsmith}
              envFrom: [{secretRef: {name: tailsmith-s3}}]
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {memory: 16Gi, nvidia.com/gpu: "1"}
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              volumeMounts:
                - {name: service, mountPath: /service, readOnly: true}
                - {name: home, mountPath: /home/tailsmith}
