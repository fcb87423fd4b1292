{{- $settings := include "past.operator.settings" . }}
{{- include "past.account" (list . "operator") }}
{{- include "past.disruptionBudget" (list . "operator") }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "past.metadata" (list . "operator") | nindent 2 }}
data:
  config.yaml: |
    {{- $settings | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "past.metadata" (list . "operator") | nindent 2 }}
spec:
  {{- with .Values.operator.service.clusterIP }}
  clusterIP: {{ . | quote }}
  {{- end }}
  selector:
    {{- include "past.selector" "operator" | nindent 4 }}
  ports:
    - { name: webhook, port: 443, targetPort: webhook }
    - { name: extender, port: 8443, targetPort: extender }
    - { name: status, port: 8080, targetPort: status }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "past.metadata" (list . "operator") | nindent 2 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "past.selector" "operator" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "past.podLabels" (list . "operator") | nindent 8 }}
      annotations:
        {{- toYaml (merge (dict "checksum/config" (sha256sum $settings)) .Values.podAnnotations) | nindent 8 }}
    spec:
      serviceAccountName: past-operator
      {{- include "past.podSpec" (list . .Values.operator) | nindent 6 }}
      {{- include "past.spread" "operator" | nindent 6 }}
      containers:
        - name: operator
          {{- include "past.container" (list . .Values.operator) | nindent 10 }}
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
            {{- if .Values.prometheus.secretName }}
            - { name: prometheus, mountPath: /prometheus, readOnly: true }
            {{- end }}
      volumes:
        - name: config
          configMap: { name: past-operator }
        {{- with .Values.prometheus.secretName }}
        - name: prometheus
          secret: { secretName: {{ . | quote }} }
        {{- end }}
