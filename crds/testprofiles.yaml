# Generated from src/api by "npm run generate".
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: testprofiles.past-scheduler.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: past-scheduler.io
  scope: Namespaced
  names:
    kind: TestProfile
    listKind: TestProfileList
    plural: testprofiles
    singular: testprofile
    shortNames:
      - tprof
    categories:
      - past
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Key
          type: string
          jsonPath: .spec.key
        - name: Runs
          type: integer
          jsonPath: .spec.summary.runs
        - name: Trust
          type: string
          jsonPath: .spec.summary.trust
        - name: Duration
          type: string
          jsonPath: .spec.summary.duration
        - name: CPU
          type: string
          jsonPath: .spec.summary.meanCpu
        - name: Peak CPU
          type: string
          jsonPath: .spec.summary.peakCpu
          priority: 1
        - name: Memory
          type: string
          jsonPath: .spec.summary.memory
        - name: Last run
          type: date
          jsonPath: .spec.summary.lastRun
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: One test's recent runs, as curves of CPU and memory. PAST writes it, and forecasts from it.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                formatVersion:
                  type: integer
                  minimum: 1
                  description: The format of this profile. A release leaves alone one that is newer.
                key:
                  type: string
                  minLength: 1
                  maxLength: 1024
                  description: The test's profile key, which decides the name.
                traits:
                  description: What makes tests similar, so that a new one can borrow from this profile.
                  type: object
                  properties:
                    image:
                      type: string
                      maxLength: 64
                      description: A digest of the pod's images.
                    command:
                      type: string
                      maxLength: 64
                      description: A digest of the pod's commands.
                  required:
                    - image
                    - command
                summary:
                  description: For people to read. PAST writes it with the runs, and never reads it.
                  type: object
                  properties:
                    runs:
                      type: integer
                      minimum: 0
                      description: How many runs show the shape.
                    trust:
                      type: string
                      maxLength: 32
                      description: "`Trusted`, `Changed` since its earlier runs, or `Learning` while no run shows a shape."
                    duration:
                      description: The usual duration.
                      type: string
                      maxLength: 32
                    meanCpu:
                      description: The usual mean CPU.
                      type: string
                      maxLength: 32
                    peakCpu:
                      description: The usual peak CPU.
                      type: string
                      maxLength: 32
                    memory:
                      description: "The memory that is booked: the highest peak plus a margin."
                      type: string
                      maxLength: 32
                    lastRun:
                      description: When the latest run ended.
                      type: string
                      format: date-time
                  required:
                    - runs
                    - trust
                runs:
                  maxItems: 32
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        description: The pod's uid, which keeps a run from being learned twice.
                        type: string
                        maxLength: 63
                      outcome:
                        type: string
                        enum:
                          - complete
                          - failed
                          - deleted
                          - interrupted
                          - oom
                        description: How it ended. `interrupted` and `oom` runs, and others that ended early, are only lower bounds.
                      endedAt:
                        description: When it ended.
                        type: string
                        format: date-time
                      stepSeconds:
                        type: number
                        minimum: 0.001
                        maximum: 86400
                        description: The length of each step of the curves.
                      cpu:
                        description: "Mean CPU, in base64: a byte a step, where 255 is `peakCpuCores`. Absent if too little was sampled."
                        type: string
                        maxLength: 172
                        pattern: ^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$
                      peakCpuCores:
                        description: The highest step of `cpu`.
                        type: number
                        minimum: 0
                        maximum: 1024
                      memory:
                        description: "Peak working set, in base64: a byte a step, where 255 is `peakMemoryBytes`."
                        type: string
                        maxLength: 172
                        pattern: ^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$
                      peakMemoryBytes:
                        description: The highest working set that was sampled.
                        type: integer
                        minimum: 0
                        maximum: 35184372088832
                      kernelPeakBytes:
                        description: The highest memory use, where the kernel recorded it.
                        type: integer
                        minimum: 0
                        maximum: 35184372088832
                      oomBytes:
                        description: The memory that it had when it ran out.
                        type: integer
                        minimum: 0
                        maximum: 35184372088832
                      containers:
                        description: Each container's own usage, from which its requests are sized.
                        maxItems: 32
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 63
                              description: The container's name.
                            meanCpuCores:
                              type: number
                              minimum: 0
                              maximum: 1024
                              description: Its mean CPU over its own life.
                            peakMemoryBytes:
                              description: The highest working set that was sampled.
                              type: integer
                              minimum: 0
                              maximum: 35184372088832
                            kernelPeakBytes:
                              description: The highest memory use, where the kernel recorded it.
                              type: integer
                              minimum: 0
                              maximum: 35184372088832
                            oomBytes:
                              description: The memory that it had when it ran out.
                              type: integer
                              minimum: 0
                              maximum: 35184372088832
                          required:
                            - name
                            - meanCpuCores
                      declared:
                        description: The requests that the pod's author wrote. Only runs that declared the same are trusted for a pod.
                        type: object
                        properties:
                          cpuCores:
                            type: number
                            minimum: 0
                            maximum: 1024
                            description: Requested CPU.
                          memoryBytes:
                            type: integer
                            minimum: 0
                            maximum: 35184372088832
                            description: Requested memory.
                        required:
                          - cpuCores
                          - memoryBytes
                      nodeClass:
                        description: The node's hardware, such as its instance type.
                        type: string
                        maxLength: 253
                      shards:
                        description: How many shards the test was split into.
                        type: integer
                        minimum: 1
                        maximum: 10000
                      warm:
                        description: Whether the node had run the test's cache key lately.
                        type: boolean
                      saturatedShare:
                        description: The share of the run in which its node had no CPU to spare. The curves are corrected for it.
                        type: number
                        minimum: 0
                        maximum: 1
                      startLagSeconds:
                        description: From the gates' opening to the first container's start.
                        type: number
                        minimum: 0
                        maximum: 600
                    required:
                      - outcome
                      - stepSeconds
                  description: The recorded runs, oldest first.
              required:
                - formatVersion
                - key
                - runs
              description: The runs. They are not in `status`, so that backups and copies carry them.
