{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata "labels" (include "past.labels" (list $ "crds") | fromYaml) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
