# The smallest TestRun. Each `kubectl create` starts a new run, and all of them share one profile.
apiVersion: past-scheduler.io/v1alpha1
kind: TestRun
metadata:
  generateName: hello-
spec:
  ttlSecondsAfterFinished: 3600
  tests:
    - name: hash
      image: busybox:1.37
      # Busy for half a minute, then quiet: long enough for metrics-server to see both.
      command: [sh, -c, 'timeout 30 sha256sum /dev/zero; sleep 60']
      resources:
        requests: { cpu: 1, memory: 64Mi }
