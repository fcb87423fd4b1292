{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata "labels" (include "past.labels" (list $ "crds") | fromYaml) }}
{{- /* Deleting a CRD deletes every TestRun or profile, so Helm, Argo CD and Flux are each told not to. */}}
{{- $_ := set $crd.metadata "annotations" (dict
  "helm.sh/resource-policy" "keep"
  "argocd.argoproj.io/sync-options" "Prune=false,Delete=false"
  "kustomize.toolkit.fluxcd.io/prune" "disabled") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
