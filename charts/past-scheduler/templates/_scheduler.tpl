{{/* What the scheduler and the drain, which takes its place after an uninstall, have in common. */}}

{{- define "past.scheduler.rules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [past-scheduler]
  verbs: [get, update]
{{- end }}

{{- define "past.scheduler.clusterRules" }}{{ end }}

{{/* The built-in roles change with each version of Kubernetes, so they are bound and not copied. Takes (list $ component). */}}
{{- define "past.scheduler.bindings" -}}
{{- range $role := list "kube-scheduler" "volume-scheduler" }}
---
{{ include "past.binding" (concat $ (list "ClusterRole" (print "system:" $role) (printf "past-%s:%s" (index $ 1) $role))) }}
{{- end }}
{{- end }}

{{- define "past.scheduler.config" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceNamespace: {{ .Release.Namespace | quote }}
  resourceName: past-scheduler
clientConnection:
  qps: 500
  burst: 1000
# The node that the planner booked must be among those offered, so no sampling.
percentageOfNodesToScore: 100
podInitialBackoffSeconds: 1
podMaxBackoffSeconds: 1
profiles:
  - schedulerName: {{ include "past.schedulerName" . | quote }}
{{- end }}

{{- define "past.scheduler.extenders" -}}
{{- $host := printf "past-operator.%s.svc" .Release.Namespace -}}
{{- $address := .Values.operator.service.clusterIP | default $host -}}
{{- $files := ternary "/tls" "/etc/kubernetes/past" .Values.scheduler.enabled -}}
extenders:
  - urlPrefix: https://{{ contains ":" $address | ternary (printf "[%s]" $address) $address }}:8443
    filterVerb: filter
    prioritizeVerb: prioritize
    bindVerb: bind
    # One point from the extender outweighs all the built-in scores together.
    weight: 121
    nodeCacheCapable: true
    # Pods are still scheduled, by their requests, while the operator is down.
    ignorable: true
    httpTimeout: {{ ternary "5s" "1s" .Values.scheduler.enabled }}
    enableHTTPS: true
    tlsConfig:
      serverName: {{ $host }}
      caFile: {{ $files }}/ca.crt
      certFile: {{ $files }}/tls.crt
      keyFile: {{ $files }}/tls.key
{{- end }}

{{/* It lacks only its volumeMounts. The tag leaves out a vendor's suffix, as in v1.33.5-eks-113cf36 or v1.33.5+k3s1. */}}
{{- define "past.scheduler.container" -}}
{{- $image := .Values.scheduler.image -}}
{{- $version := semver .Capabilities.KubeVersion.Version -}}
name: kube-scheduler
image: {{ printf "%s:%s" $image.repository ($image.tag | default (printf "v%d.%d.%d" $version.Major $version.Minor $version.Patch)) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
command:
  - kube-scheduler
  - --config=/config/config.yaml
  # The lookup would need a role in kube-system, and serves only client certificates on the metrics port.
  - --authentication-skip-lookup=true
  - --profiling=false
resources:
  {{- toYaml .Values.scheduler.resources | nindent 2 }}
{{ include "past.containerSecurity" . }}
startupProbe:
  httpGet: { path: /healthz, port: 10259, scheme: HTTPS }
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 180
livenessProbe:
  httpGet: { path: /healthz, port: 10259, scheme: HTTPS }
  timeoutSeconds: 10
  failureThreshold: 6
{{- end }}
