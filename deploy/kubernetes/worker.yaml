# Prefect's Kubernetes worker, which starts a Job for each run of the gpu pool. It needs no GPU itself.
apiVersion: v1
kind: ServiceAccount
metadata: {name: tailsmith-worker, namespace: tailsmith}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: tailsmith-worker, namespace: tailsmith}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [pods, pods/log, pods/status, events], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tailsmith-worker, namespace: tailsmith}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tailsmith-worker}
subjects: [{kind: ServiceAccount, name: tailsmith-worker, namespace: tailsmith}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tailsmith-gpu-worker, namespace: tailsmith}
spec:
  replicas: 1
  selector: {matchLabels: {app: tailsmith-gpu-worker}}
  template:
    metadata: {labels: {app: tailsmith-gpu-worker}}
    spec:
      serviceAccountName: tailsmith-worker
      securityContext: {runAsNonRoot: true, runAsUser: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: worker
          image: tailsmith  # your registry's copy
          command: [prefect, worker, start, --pool, gpu, --type, kubernetes, --install-policy, never]
          envFrom: [{secretRef: {name: tailsmith-api}}]  # PREFECT_API_URL and PREFECT_API_AUTH_STRING
          env:
            # Jobs then get the password by reference, and not as text in their manifests.
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_WORKER_API_AUTH_STRING_SECRET_NAME, value: tailsmith-api}
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_WORKER_API_AUTH_STRING_SECRET_KEY, value: PREFECT_API_AUTH_STRING}
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_OBSERVER_NAMESPACES, value: tailsmith}
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_CLUSTER_UID, value: tailsmith}
            - {name: PREFECT_WORKER_QUERY_SECONDS, value: "2"}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
