# Generated from the chart by "npm run generate". See docs/install.md.
# It needs the namespace past-system and the CRDs in crds/.
---
# Source: past-scheduler/templates/placeholders.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: past-placeholder
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: placeholder
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
description: Pods that ask an autoscaler for nodes on behalf of waiting tests.
# The lowest priority for which Cluster Autoscaler still adds a node.
value: -10
preemptionPolicy: Never

---
# Source: past-scheduler/templates/operator.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: past-operator
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "past-system"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: past-scheduler
      app.kubernetes.io/component: operator
---
# Source: past-scheduler/templates/operator.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: past-operator
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "past-system"
---
# Source: past-scheduler/templates/watchdog.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: past-watchdog
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: watchdog
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "past-system"
---
# Source: past-scheduler/templates/certificates.yaml
# Empty here; the operator fills it. So the operator needs no right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  name: past-ca
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "past-system"
type: Opaque
---
# Source: past-scheduler/templates/certificates.yaml
# Empty here; the operator fills it. So the operator needs no right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  name: past-operator-tls
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "past-system"
type: Opaque
---
# Source: past-scheduler/templates/certificates.yaml
# Empty here; the operator fills it. So the operator needs no right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  name: past-scheduler-tls
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "past-system"
type: Opaque
---
# Source: past-scheduler/templates/certificates.yaml
# Empty here; the operator fills it. So the operator needs no right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  name: past-agent-tls
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "past-system"
type: Opaque

---
# Source: past-scheduler/templates/operator.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: past-operator
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "past-system"
data:
  config.yaml: |
    adoption:
      rules: []
    capacity:
      enabled: true
      maxNodesAhead: 4
      maxPlaceholders: 50
      nodeStartup: 150s
    certManager: false
    image: past-scheduler:0.1.0
    imagePullPolicy: IfNotPresent
    logLevel: info
    namespace: past-system
    planner:
      acceptedSlowdownPercent: 5
      aggregate: Forecast
      memory: Peak
      thresholdPercent: 90
    pools: []
    profiles:
      expireAfter: 720h
      maxPerNamespace: 2000
    schedulerLease:
      name: kube-scheduler
      namespace: kube-system
    schedulerName: default-scheduler
    usage:
      agent:
        enabled: false
        port: 9445
      metricsServer:
        enabled: true
---
# Source: past-scheduler/templates/scheduler.yaml
# What to add to your own kube-scheduler's configuration.
apiVersion: v1
kind: ConfigMap
metadata:
  name: past-scheduler
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: scheduler
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "past-system"
data:
  extenders.yaml: |
    extenders:
      - urlPrefix: https://past-operator.past-system.svc:8443
        filterVerb: filter
        prioritizeVerb: prioritize
        bindVerb: bind
        # One point from the extender outweighs all the built-in scores together.
        weight: 121
        nodeCacheCapable: true
        # Pods are still scheduled, by their requests, while the operator is down.
        ignorable: true
        httpTimeout: 1s
        enableHTTPS: true
        tlsConfig:
          serverName: past-operator.past-system.svc
          caFile: /etc/kubernetes/past/ca.crt
          certFile: /etc/kubernetes/past/tls.crt
          keyFile: /etc/kubernetes/past/tls.key
---
# Source: past-scheduler/templates/watchdog.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: past-watchdog
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: watchdog
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "past-system"
data:
  drain.yaml: |
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: past-drain
      labels:
        app.kubernetes.io/name: past-scheduler
        app.kubernetes.io/component: drain
        app.kubernetes.io/instance: "past"
        app.kubernetes.io/version: "0.1.0"
      namespace: "past-system"
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: past-drain
      labels:
        app.kubernetes.io/name: past-scheduler
        app.kubernetes.io/component: drain
        app.kubernetes.io/instance: "past"
        app.kubernetes.io/version: "0.1.0"
    rules:
      - apiGroups: [""]
        resources: [pods, nodes]
        verbs: [list]
      - apiGroups: [""]
        resources: [pods, pods/resize]
        verbs: [patch]
      # This role owns the drain's other objects, so deleting it removes them all.
      - apiGroups: [rbac.authorization.k8s.io]
        resources: [clusterroles]
        resourceNames: [past-drain]
        verbs: [get, delete]
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: past-drain
      labels:
        app.kubernetes.io/name: past-scheduler
        app.kubernetes.io/component: drain
        app.kubernetes.io/instance: "past"
        app.kubernetes.io/version: "0.1.0"
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: past-drain
    subjects:
      - kind: ServiceAccount
        name: past-drain
        namespace: "past-system"
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: past-drain
      labels:
        app.kubernetes.io/name: past-scheduler
        app.kubernetes.io/component: drain
        app.kubernetes.io/instance: "past"
        app.kubernetes.io/version: "0.1.0"
      namespace: "past-system"
    rules:
      - apiGroups: [""]
        resources: [pods]
        verbs: [delete]
      - apiGroups: [apps]
        resources: [deployments]
        resourceNames: [past-operator, past-watchdog]
        verbs: [get]
      - apiGroups: [apps]
        resources: [deployments]
        resourceNames: [past-drain]
        verbs: [create, patch, delete]
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: past-drain
      labels:
        app.kubernetes.io/name: past-scheduler
        app.kubernetes.io/component: drain
        app.kubernetes.io/instance: "past"
        app.kubernetes.io/version: "0.1.0"
      namespace: "past-system"
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: Role
      name: past-drain
    subjects:
      - kind: ServiceAccount
        name: past-drain
        namespace: "past-system"
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: past-drain
      labels:
        app.kubernetes.io/name: past-scheduler
        app.kubernetes.io/component: drain
        app.kubernetes.io/instance: "past"
        app.kubernetes.io/version: "0.1.0"
      namespace: "past-system"
    spec:
      selector:
        matchLabels:
          app.kubernetes.io/name: past-scheduler
          app.kubernetes.io/component: drain
      template:
        metadata:
          labels:
            app.kubernetes.io/component: drain
            app.kubernetes.io/instance: past
            app.kubernetes.io/name: past-scheduler
            app.kubernetes.io/version: 0.1.0
          annotations:
            {}
        spec:
          serviceAccountName: past-drain
          enableServiceLinks: false
          securityContext:
            runAsGroup: 65532
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile:
              type: RuntimeDefault
          nodeSelector:
            kubernetes.io/os: linux
          containers:
            - name: drain
              image: "past-scheduler:0.1.0"
              imagePullPolicy: IfNotPresent
              resources:
                limits:
                  memory: 512Mi
                requests:
                  cpu: 10m
                  memory: 96Mi
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              terminationMessagePolicy: FallbackToLogsOnError
              command: [node, dist/cli/main.js, watchdog, drain]
              args:
                - --namespace=past-system
---
# Source: past-scheduler/templates/operator.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: past-operator
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/binding, events]
    verbs: [create]
  # A pause gives waiting pods their declared requests back.
  - apiGroups: [""]
    resources: [pods/resize]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes, namespaces, limitranges, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [past-scheduler.io]
    resources: [testruns]
    verbs: [get, list, watch, delete]
  - apiGroups: [past-scheduler.io]
    resources: [testruns/status]
    verbs: [update, patch]
  - apiGroups: [past-scheduler.io]
    resources: [testruns/finalizers]
    verbs: [update]
  - apiGroups: [past-scheduler.io]
    resources: [testprofiles]
    verbs: [get, list, watch, create, update, patch, delete]
  # These owners tell which job a pod belongs to.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [argoproj.io]
    resources: [workflows]
    verbs: [list, watch]
  - apiGroups: [actions.github.com]
    resources: [ephemeralrunners]
    verbs: [list, watch]
  - apiGroups: [metrics.k8s.io]
    resources: [pods, nodes]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [past-scheduler]
    verbs: [get, list, watch, patch]
---
# Source: past-scheduler/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: past-edit
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: users
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [past-scheduler.io]
    resources: [testruns, testprofiles]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# Source: past-scheduler/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: past-view
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: users
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [past-scheduler.io]
    resources: [testruns, testprofiles]
    verbs: [get, list, watch]

---
# Source: past-scheduler/templates/watchdog.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: past-watchdog
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: watchdog
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: [pods, nodes]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods, pods/resize]
    verbs: [patch]
  # This role owns the drain's other objects, so deleting it removes them all.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [past-drain]
    verbs: [get, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    resourceNames: [past-drain, "past-drain:kube-scheduler", "past-drain:volume-scheduler"]
    verbs: [create, patch]
  # For the uninstall hook.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [past-scheduler]
    verbs: [delete]
---
# Source: past-scheduler/templates/operator.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: past-operator
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: past-operator
subjects:
  - kind: ServiceAccount
    name: past-operator
    namespace: "past-system"
---
# Source: past-scheduler/templates/watchdog.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: past-watchdog
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: watchdog
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: past-watchdog
subjects:
  - kind: ServiceAccount
    name: past-watchdog
    namespace: "past-system"
---
# Source: past-scheduler/templates/operator.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: past-operator
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "past-system"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [past-planner]
    verbs: [list, watch, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [past-scheduler]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [past-pause]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [past-ca, past-operator-tls, past-scheduler-tls, past-agent-tls]
    verbs: [get, list, watch, patch]
---
# Source: past-scheduler/templates/scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: past-operator:scheduler-lease
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "kube-system"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["kube-scheduler"]
    verbs: [list, watch]
---
# Source: past-scheduler/templates/watchdog.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: past-watchdog
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: watchdog
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "past-system"
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [past-operator, past-watchdog]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [past-drain]
    verbs: [create, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [past-planner]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [past-drain]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [past-drain]
    verbs: [create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    resourceNames: [past-drain]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # For the uninstall hook.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [past-no-hooks]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [past-operator]
    verbs: [delete]
---
# Source: past-scheduler/templates/operator.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: past-operator
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "past-system"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: past-operator
subjects:
  - kind: ServiceAccount
    name: past-operator
    namespace: "past-system"
---
# Source: past-scheduler/templates/scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: past
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/version: 0.1.0
  name: past-operator:scheduler-lease
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: past-operator:scheduler-lease
subjects:
- kind: ServiceAccount
  name: past-operator
  namespace: past-system

---
# Source: past-scheduler/templates/watchdog.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: past-watchdog
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: watchdog
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "past-system"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: past-watchdog
subjects:
  - kind: ServiceAccount
    name: past-watchdog
    namespace: "past-system"
---
# Source: past-scheduler/templates/operator.yaml
apiVersion: v1
kind: Service
metadata:
  name: past-operator
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "past-system"
spec:
  selector:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: operator
  ports:
    - { name: webhook, port: 443, targetPort: webhook }
    - { name: extender, port: 8443, targetPort: extender }
    - { name: status, port: 8080, targetPort: status }
---
# Source: past-scheduler/templates/operator.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: past-operator
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "past-system"
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      app.kubernetes.io/name: past-scheduler
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/instance: past
        app.kubernetes.io/name: past-scheduler
        app.kubernetes.io/version: 0.1.0
      annotations:
        checksum/config: b2813f9e47c87b7248baae10d834903e843a30c66f68853f9db27a190515fc5b
    spec:
      serviceAccountName: past-operator
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: past-scheduler
              app.kubernetes.io/component: operator
      containers:
        - name: operator
          image: "past-scheduler:0.1.0"
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 192Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          # Left alone, V8 lets the heap grow to several times what is live before it collects.
          command: [node, --max-semi-space-size=8, --heap-growing-percent=30, dist/cli/main.js, operator, --config, /config/config.yaml]
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
          ports:
            - { name: webhook, containerPort: 9443 }
            - { name: extender, containerPort: 8443 }
            - { name: status, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: status }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: status }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: status }
            periodSeconds: 2
            timeoutSeconds: 5
          lifecycle:
            # Calls keep coming until every node has taken this pod out of the Service.
            preStop:
              sleep: { seconds: 2 }
          volumeMounts:
            - { name: config, mountPath: /config, readOnly: true }
      volumes:
        - name: config
          configMap: { name: past-operator }

---
# Source: past-scheduler/templates/watchdog.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: past-watchdog
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: watchdog
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
  namespace: "past-system"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: past-scheduler
      app.kubernetes.io/component: watchdog
  template:
    metadata:
      labels:
        app.kubernetes.io/component: watchdog
        app.kubernetes.io/instance: past
        app.kubernetes.io/name: past-scheduler
        app.kubernetes.io/version: 0.1.0
      annotations:
        checksum/config: 720fd56729904a985b2543ffc503a7b06babed406d24275a797d6c310d6a5cc6
    spec:
      serviceAccountName: past-watchdog
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: watch
          image: "past-scheduler:0.1.0"
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 10m
              memory: 96Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          command: [node, dist/cli/main.js, watchdog, watch]
          args:
            - --namespace=past-system
            - --drain-file=/config/drain.yaml
            - --patience=1m
          volumeMounts:
            - { name: config, mountPath: /config, readOnly: true }
      volumes:
        - name: config
          configMap: { name: past-watchdog }

---
# Source: past-scheduler/templates/webhook.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: past-scheduler
  labels:
    app.kubernetes.io/name: past-scheduler
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: "past"
    app.kubernetes.io/version: "0.1.0"
webhooks:
  - name: namespace.past-scheduler.io
    # The operator adds the caBundle, and a secret path.
    clientConfig:
      service: { namespace: "past-system", name: past-operator, port: 443 }
    rules:
      - { operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced }
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: None
    reinvocationPolicy: Never
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "past-system"] }
        - { key: past-scheduler.io/mode, operator: In, values: [enforce] }
    objectSelector:
      matchExpressions:
        - { key: past-scheduler.io/managed, operator: DoesNotExist }
        - { key: past-scheduler.io/testrun, operator: DoesNotExist }
        - { key: past-scheduler.io/mode, operator: NotIn, values: ["off", observe] }
  - name: pod.past-scheduler.io
    # The operator adds the caBundle, and a secret path.
    clientConfig:
      service: { namespace: "past-system", name: past-operator, port: 443 }
    rules:
      - { operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced }
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: None
    reinvocationPolicy: Never
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "past-system"] }
        - { key: past-scheduler.io/mode, operator: DoesNotExist }
    objectSelector:
      matchExpressions:
        - { key: past-scheduler.io/managed, operator: DoesNotExist }
        - { key: past-scheduler.io/testrun, operator: DoesNotExist }
        - { key: past-scheduler.io/mode, operator: In, values: [enforce] }
