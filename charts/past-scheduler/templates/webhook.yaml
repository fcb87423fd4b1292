{{- if .Values.webhook.enabled }}
{{- $mode := "past-scheduler.io/mode" }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "past.clusterMetadata" (list . "operator" "past-scheduler") | nindent 2 }}
  {{- if .Values.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/past-operator
  {{- end }}
webhooks:
  {{- /* Selectors cannot say "or", so there is one entry for labelled namespaces and one for labelled pods. */}}
  {{- range $by := list "namespace" "pod" }}
  - name: {{ $by }}.past-scheduler.io
    # The operator adds the caBundle, and a secret path.
    clientConfig:
      service: { namespace: {{ $.Release.Namespace | quote }}, name: past-operator, port: 443 }
    rules:
      - { operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced }
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: None
    reinvocationPolicy: Never
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ $.Release.Namespace | quote }}] }
        {{- if eq $by "namespace" }}
        - { key: {{ $mode }}, operator: In, values: [enforce] }
        {{- else }}
        - { key: {{ $mode }}, operator: DoesNotExist }
        {{- end }}
    objectSelector:
      matchExpressions:
        - { key: past-scheduler.io/managed, operator: DoesNotExist }
        - { key: past-scheduler.io/testrun, operator: DoesNotExist }
        {{- if eq $by "namespace" }}
        - { key: {{ $mode }}, operator: NotIn, values: ["off", observe] }
        {{- else }}
        - { key: {{ $mode }}, operator: In, values: [enforce] }
        {{- end }}
  {{- end }}
{{- end }}
