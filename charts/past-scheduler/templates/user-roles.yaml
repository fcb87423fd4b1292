{{- range $role, $verbs := dict "view" "get, list, watch" "edit" "get, list, watch, create, update, patch, delete, deletecollection" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "past.clusterMetadata" (list $ "users" (print "past-" $role)) | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [past-scheduler.io]
    resources: [testruns, testprofiles]
    verbs: [{{ $verbs }}]
{{- end }}
