# An ordinary CronJob. PAST learns from it because of its namespace's label, and schedules it once that says `enforce`:
#   kubectl label namespace ci past-scheduler.io/mode=enforce --overwrite
apiVersion: v1
kind: Namespace
metadata:
  name: ci
  labels:
    past-scheduler.io/mode: observe
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: smoke
  namespace: ci
spec:
  schedule: '*/5 * * * *'
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: smoke
              image: busybox:1.37
              command: [sh, -c, 'timeout 30 sha256sum /dev/zero; sleep 90']
              resources:
                requests: { cpu: 1, memory: 64Mi }
