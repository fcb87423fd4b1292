# A pipeline: a build, then sharded unit tests and end-to-end tests side by side.
# The commands only stand in for real ones. Its pods pass the `restricted` Pod Security level.
apiVersion: past-scheduler.io/v1alpha1
kind: TestRun
metadata:
  generateName: shop-
spec:
  suite: shop
  # A newer run of the same pull request cancels this one.
  concurrencyGroup: pr-1412
  ttlSecondsAfterFinished: 86400
  podTemplate:
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: test
          image: busybox:1.37
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
  tests:
    - name: build
      command: [sh, -c, 'timeout 40 sha256sum /dev/zero; sleep 20']
      resources:
        requests: { cpu: 1, memory: 256Mi }
    - name: unit
      needs: [build]
      shards: 4
      retries: 1
      timeout: 10m
      command: [sh, -c, 'echo "shard $PAST_SHARD_INDEX of $PAST_SHARD_COUNT"; timeout 20 sha256sum /dev/zero; sleep 60']
      resources:
        requests: { cpu: 1, memory: 128Mi }
    - name: e2e
      needs: [build]
      timeout: 10m
      command: [sh, -c, 'sleep 45; timeout 20 sha256sum /dev/zero; sleep 30']
      resources:
        requests: { cpu: 1, memory: 128Mi }
