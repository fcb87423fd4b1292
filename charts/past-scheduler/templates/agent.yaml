{{- if .Values.agent.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "past.metadata" (list . "agent") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "past.metadata" (list . "agent") | nindent 2 }}
spec:
  updateStrategy:
    rollingUpdate: { maxUnavailable: 10% }
  selector:
    matchLabels:
      {{- include "past.selector" "agent" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "past.podLabels" (list . "agent") | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: past-agent
      {{- include "past.podSpec" (list . .Values.agent) | nindent 6 }}
      containers:
        - name: agent
          {{- include "past.container" (list . .Values.agent) | nindent 10 }}
          command: [node, --lite-mode, --max-semi-space-size=1, dist/agent/main.js]
          args: [--port, {{ .Values.agent.port | quote }}, --cgroup-root, /host/cgroup, --tls-dir, /tls]
          ports:
            - { name: usage, containerPort: {{ .Values.agent.port }} }
          startupProbe:
            tcpSocket: { port: usage }
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            tcpSocket: { port: usage }
            periodSeconds: 30
          volumeMounts:
            - { name: cgroup, mountPath: /host/cgroup, readOnly: true }
            - { name: tls, mountPath: /tls, readOnly: true }
      volumes:
        - name: cgroup
          hostPath: { path: /sys/fs/cgroup, type: Directory }
        - {{ include "past.tlsVolume" "agent" | nindent 10 | trim }}
{{- end }}
