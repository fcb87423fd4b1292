{{- if .Values.capacity.enabled }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "past.clusterMetadata" (list . "placeholder") | nindent 2 }}
description: Pods that ask an autoscaler for nodes on behalf of waiting tests.
# The lowest priority for which Cluster Autoscaler still adds a node.
value: -10
preemptionPolicy: Never
{{- end }}
