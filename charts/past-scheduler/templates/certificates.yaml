{{- if not .Values.certManager.enabled }}
{{- range list "past-ca" "past-operator-tls" "past-scheduler-tls" "past-agent-tls" }}
---
# Empty here; the operator fills it. So the operator needs no right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  {{- include "past.metadata" (list $ "operator" .) | nindent 2 }}
type: Opaque
{{- end }}
{{- else }}
# The CA is PAST's alone: whoever can get a certificate from it can call the extender.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "past.metadata" (list . "operator" "past-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "past.metadata" (list . "operator" "past-ca") | nindent 2 }}
spec:
  secretName: past-ca
  commonName: past-ca
  isCA: true
  duration: 87600h
  # kube-scheduler reads its CA only at start, and the old certificate stays good for the same key.
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Never }
  issuerRef: { kind: Issuer, name: past-self-signed }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "past.metadata" (list . "operator" "past-ca") | nindent 2 }}
spec:
  ca: { secretName: past-ca }
{{- range $holder, $usages := dict "operator" "server auth, client auth" "scheduler" "client auth" "agent" "server auth" }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "past.metadata" (list $ $holder) | nindent 2 }}
spec:
  secretName: past-{{ $holder }}-tls
  commonName: past-{{ $holder }}
  dnsNames: [past-{{ $holder }}{{ if eq $holder "operator" }}.{{ $.Release.Namespace }}.svc{{ end }}]
  usages: [digital signature, {{ $usages }}]
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Always }
  issuerRef: { kind: Issuer, name: past-ca }
{{- end }}
{{- end }}
