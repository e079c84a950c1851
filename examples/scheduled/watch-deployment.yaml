# Reconciles one namespace. Apply it there, with a Secret key-of-kubeplan that holds KUBEPLAN_KEY.
apiVersion: v1
kind: ServiceAccount
metadata: {name: watch}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: watch}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: watch}
subjects: [{kind: ServiceAccount, name: watch}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: watch}
rules:
  # The record and the lock.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update, delete]}
  # The kinds that your app has.
  - {apiGroups: [""], resources: [secrets, services, serviceaccounts], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, update, patch, delete]}
  # To tell why something is unhealthy.
  - {apiGroups: [""], resources: [pods, events], verbs: [list]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: watch}
spec:
  selector: {matchLabels: {app: kubeplan-watch}}
  template:
    metadata: {labels: {app: kubeplan-watch}}
    spec:
      serviceAccountName: watch
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: kubeplan
          image: kubeplan # built from the Dockerfile beside this file
          args: [-c, /etc/kubeplan/kubeplan.yaml, watch]
          env: [{name: KUBEPLAN_STATE_DIR, value: /tmp/state}]
          envFrom: [{secretRef: {name: key-of-kubeplan}}]
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/kubeplan}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: config-of-kubeplan}} # holds kubeplan.yaml
        - {name: tmp, emptyDir: {}}
