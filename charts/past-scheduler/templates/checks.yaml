{{- /* Values that the schema accepts one by one, but that contradict each other. */}}
{{- if and .Values.scheduler.enabled (eq .Values.schedulerName "default-scheduler") }}
{{- fail "schedulerName: default-scheduler would set two schedulers on the same pods. Choose another name, or set scheduler.enabled=false to use your own scheduler." }}
{{- end }}
{{- with .Values.prometheus }}
{{- range $name, $value := . }}
{{- if and $value (not $.Values.prometheus.url) }}
{{- fail (printf "prometheus.%s is set, but prometheus.url is not." $name) }}
{{- end }}
{{- end }}
{{- if and .url (not (regexMatch "^https?://" .url)) }}
{{- fail "prometheus.url must start with http:// or https://." }}
{{- end }}
{{- if and .bearerTokenFile .basicAuth }}
{{- fail "prometheus.bearerTokenFile and prometheus.basicAuth are both set. Choose one." }}
{{- end }}
{{- if and (contains "\"/prometheus/" (toJson .)) (not .secretName) }}
{{- fail "A file under /prometheus/ is named, but prometheus.secretName, the Secret to mount there, is not set." }}
{{- end }}
{{- end }}
{{- if and .Values.networkPolicy.metricsFrom (not .Values.networkPolicy.enabled) }}
{{- fail "networkPolicy.metricsFrom is set, but networkPolicy.enabled is not." }}
{{- end }}
