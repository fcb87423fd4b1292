# Generated from src/api by "npm run generate".
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: testruns.past-scheduler.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: past-scheduler.io
  scope: Namespaced
  names:
    kind: TestRun
    listKind: TestRunList
    plural: testruns
    singular: testrun
    shortNames:
      - ptr
    categories:
      - past
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Done
          type: string
          jsonPath: .status.done
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Finished")].reason
        - name: Expected
          type: string
          jsonPath: .status.predictedFinish
        - name: Deadline
          type: string
          jsonPath: .spec.deadline
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Finished")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A set of tests that PAST runs once each, as pods, in the order that their needs allow.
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
                suite:
                  description: Runs of one suite share their tests' profiles. By default `generateName`, or else the name.
                  type: string
                  maxLength: 63
                  pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                podTemplate:
                  description: "The base of every pod: volumes, selectors, service account, priority class, sidecars."
                  type: object
                  properties:
                    metadata:
                      description: Labels and annotations.
                      type: object
                      properties:
                        labels:
                          description: Labels for every pod.
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          description: Annotations for every pod.
                          type: object
                          additionalProperties:
                            type: string
                    spec:
                      description: A Pod's spec. A container named `test` is the base of the test's; others run as sidecars.
                      type: object
                      properties: {}
                      x-kubernetes-preserve-unknown-fields: true
                tests:
                  minItems: 1
                  maxItems: 1000
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        description: Unique in the TestRun. With the suite, it names the profile.
                      image:
                        description: The container image. Required, unless the pod template's `test` container has one.
                        type: string
                        minLength: 1
                      command:
                        description: As in a container.
                        type: array
                        items:
                          type: string
                      args:
                        description: As in a container.
                        type: array
                        items:
                          type: string
                      workingDir:
                        description: As in a container.
                        type: string
                      env:
                        description: Added to the pod template's variables, and to `PAST_SHARD_INDEX` and `PAST_SHARD_COUNT`.
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                              description: The variable's name.
                            value:
                              description: Its value.
                              type: string
                            valueFrom:
                              description: As in a container.
                              type: object
                              properties: {}
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                            - name
                      resources:
                        description: As in a container, for each shard. They override the pod template's, resource by resource.
                        type: object
                        properties:
                          requests:
                            description: Used as they are until the test has a profile.
                            type: object
                            additionalProperties:
                              x-kubernetes-preserve-unknown-fields: true
                              pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:([KMGTPE]i)|([numkMGTPE])|[eE]([+-]?[0-9]+))?$
                              minimum: 0
                          limits:
                            description: Never changed.
                            type: object
                            additionalProperties:
                              x-kubernetes-preserve-unknown-fields: true
                              pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:([KMGTPE]i)|([numkMGTPE])|[eE]([+-]?[0-9]+))?$
                              minimum: 0
                      nodeSelector:
                        description: Added to the pod template's, to require a platform or a pool.
                        type: object
                        additionalProperties:
                          type: string
                      needs:
                        description: Tests that must succeed first. If one does not, this test is skipped.
                        maxItems: 1000
                        type: array
                        items:
                          type: string
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      shards:
                        description: How many pods share the test, from 1 to 256, or `auto` for PAST to choose.
                        x-kubernetes-int-or-string: true
                        minimum: 1
                        maximum: 256
                        pattern: ^auto$
                        maxLength: 4
                      maxShards:
                        description: "The most that `shards: auto` may choose."
                        type: integer
                        minimum: 1
                        maximum: 256
                      retries:
                        description: How many more times each shard runs if it fails.
                        type: integer
                        minimum: 0
                        maximum: 10
                      timeout:
                        description: The longest that one attempt may run, from its start. Waiting does not count.
                        type: string
                        maxLength: 32
                        pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                        x-kubernetes-validations:
                          - rule: duration(self) > duration('0s')
                            message: must be a duration above zero, such as 10m
                      cacheKey:
                        description: Names what the test caches on its node. It prefers a node that ran this key lately.
                        type: string
                        minLength: 1
                        maxLength: 253
                    required:
                      - name
                    x-kubernetes-validations:
                      - rule: has(self.maxShards) == (has(self.shards) && type(self.shards) == string)
                        message: "is required with shards: auto, and not allowed without it"
                        fieldPath: .maxShards
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                  x-kubernetes-validations:
                    - rule: "self.map(t, has(t.maxShards) ? t.maxShards : has(t.shards) && type(t.shards) == int ? int(t.shards) : 1).sum() <= 1000"
                      message: may have at most 1000 tests and shards in all
                  description: The tests. With their shards, at most 1000 in all.
                suspend:
                  description: Holds the tests that have not started, and frees their bookings.
                  type: boolean
                notBefore:
                  description: Starts nothing before this time, and reserves room from then on.
                  type: string
                  format: date-time
                deadline:
                  description: "When the run should have finished: a time, or a duration from `notBefore` or else from its creation. PAST takes the cheapest plan that meets it. Passing it stops nothing."
                  type: string
                  maxLength: 40
                  x-kubernetes-validations:
                    - rule: self.matches(r'^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$') && duration(self) >= duration('0s') || self.matches('^[0-9]{4}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-9]{2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$') && timestamp(self) > timestamp(0)
                      message: must be a duration such as 45m, or a time such as 2030-01-31T22:00:00Z
                concurrencyGroup:
                  description: A newer TestRun with the same group, in the same namespace, supersedes this one.
                  type: string
                  minLength: 1
                  maxLength: 253
                concurrencyPolicy:
                  description: What this run does to older ones of its group. `Cancel`, the default, stops them all. `Replace` cancels those that have not started, and waits for the others.
                  type: string
                  enum:
                    - Cancel
                    - Replace
                ttlSecondsAfterFinished:
                  description: Deletes the TestRun and its pods this long after it finishes.
                  type: integer
                  minimum: 0
              required:
                - tests
              x-kubernetes-validations:
                - rule: has(self.suite) == has(oldSelf.suite) && (!has(self.suite) || self.suite == oldSelf.suite)
                  message: cannot be changed; create another TestRun
                  fieldPath: .suite
                - rule: has(self.podTemplate) == has(oldSelf.podTemplate) && (!has(self.podTemplate) || self.podTemplate == oldSelf.podTemplate)
                  message: cannot be changed; create another TestRun
                  fieldPath: .podTemplate
                - rule: has(self.tests) == has(oldSelf.tests) && (!has(self.tests) || self.tests == oldSelf.tests)
                  message: cannot be changed; create another TestRun
                  fieldPath: .tests
                - rule: has(self.concurrencyGroup) == has(oldSelf.concurrencyGroup) && (!has(self.concurrencyGroup) || self.concurrencyGroup == oldSelf.concurrencyGroup)
                  message: cannot be changed; create another TestRun
                  fieldPath: .concurrencyGroup
                - rule: has(self.concurrencyPolicy) == has(oldSelf.concurrencyPolicy) && (!has(self.concurrencyPolicy) || self.concurrencyPolicy == oldSelf.concurrencyPolicy)
                  message: cannot be changed; create another TestRun
                  fieldPath: .concurrencyPolicy
                - rule: "!has(self.deadline) || !has(self.notBefore) || !self.deadline.contains('T') || timestamp(self.deadline) > self.notBefore"
                  message: must be after notBefore
                  fieldPath: .deadline
                - rule: "!has(self.concurrencyPolicy) || has(self.concurrencyGroup)"
                  message: needs a concurrencyGroup
                  fieldPath: .concurrencyPolicy
                - rule: has(self.podTemplate) || self.tests.all(t, has(t.image))
                  message: every test needs an image, unless the podTemplate gives one
                  fieldPath: .tests
              description: What to run. Only `suspend`, `notBefore`, `deadline` and `ttlSecondsAfterFinished` can be changed.
            status:
              default:
                observedGeneration: -1
              description: What has happened so far. It is the only record of which tests have finished.
              type: object
              properties:
                observedGeneration:
                  default: -1
                  description: The generation that the operator last acted on.
                  type: integer
                phase:
                  description: The state of the whole run. The last three are final.
                  type: string
                  enum:
                    - Pending
                    - Suspended
                    - Running
                    - Succeeded
                    - Failed
                    - Cancelled
                done:
                  description: Tests and shards that have ended, out of all, as in `3/5`.
                  type: string
                arrival:
                  description: Orders the runs of a concurrency group that were made in one second.
                  type: string
                startedAt:
                  description: When its first test started.
                  type: string
                  format: date-time
                predictedFinish:
                  description: When it is expected to finish, once its tests have profiles.
                  type: string
                  format: date-time
                finishedAt:
                  description: When it finished.
                  type: string
                  format: date-time
                conditions:
                  description: The usual conditions.
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: "`Finished`, `Succeeded`, `Stalled`, `Suspended` or `DeadlineMet`."
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether the condition holds.
                      reason:
                        type: string
                        description: Why, in one word.
                      message:
                        type: string
                        description: Why, as a sentence.
                      observedGeneration:
                        type: integer
                        description: The generation that it was worked out from.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When `status` last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - observedGeneration
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                tests:
                  description: One entry for each test, or for each shard.
                  maxItems: 1000
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The test's name.
                      shard:
                        description: The shard's index, from 0. Only for a test with shards.
                        type: integer
                      shards:
                        description: "The number of shards. For `shards: auto`, absent until it is chosen."
                        type: integer
                      phase:
                        type: string
                        enum:
                          - Pending
                          - Waiting
                          - Running
                          - Succeeded
                          - Failed
                          - Skipped
                          - Cancelled
                        description: "`Pending` has no live pod, and `Waiting` has one that has not started. The last four are final."
                      reason:
                        description: Why it waits, or why it ended as it did, in one word.
                        type: string
                      message:
                        description: The reason, as a sentence.
                        type: string
                      pod:
                        description: The name of its latest pod.
                        type: string
                      node:
                        description: The node that it is booked on, or ran on.
                        type: string
                      plannedStart:
                        description: When it is, or last was, planned to start.
                        type: string
                        format: date-time
                      startedAt:
                        description: When its first container started.
                        type: string
                        format: date-time
                      expectedEnd:
                        description: When it is expected to end, once it runs.
                        type: string
                        format: date-time
                      progressPercent:
                        description: How far along its profile it is, in steps of 10.
                        type: integer
                      finishedAt:
                        description: When its latest pod ended.
                        type: string
                        format: date-time
                      exitCode:
                        description: The exit code of the container that failed.
                        type: integer
                      attempt:
                        description: How many pods came before the present one. Absent for none.
                        type: integer
                      retried:
                        description: How many of its `retries` it has used.
                        type: integer
                      disruptions:
                        description: How many of its pods were evicted, deleted or lost with their node.
                        type: integer
                    required:
                      - name
                      - phase
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 63
              message: metadata.name may have at most 63 characters
