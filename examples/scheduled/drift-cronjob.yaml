# Checks for drift with no key and no right to read Secrets. Apply it in the app's namespace.
apiVersion: v1
kind: ServiceAccount
metadata: {name: drift}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: drift}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drift}
subjects: [{kind: ServiceAccount, name: drift}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: drift}
rules: # list the kinds that your app has; configmaps also hold its record
  - {apiGroups: [""], resources: [configmaps, services, serviceaccounts], verbs: [get, list]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: drift}
spec:
  schedule: "*/15 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: drift
          securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: kubeplan
              image: kubeplan # built from the Dockerfile beside this file
              args: [-c, /etc/kubeplan/kubeplan.yaml, drift]
              securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
              volumeMounts:
                - {name: config, mountPath: /etc/kubeplan}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: config, configMap: {name: config-of-kubeplan}} # holds kubeplan.yaml
            - {name: tmp, emptyDir: {}}
