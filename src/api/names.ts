export const GROUP = 'past-scheduler.io';
export const VERSION = 'v1alpha1';
export const API_VERSION = `${GROUP}/${VERSION}`;

export const SCHEDULING_GATE = `${GROUP}/planner`;
export const INIT_GATE_CONTAINER = 'past-gate';
/** Where the init gate sees the `go` annotation. */
export const INIT_GATE_FILE = '/past-gate/go';

export const LABELS = {
  /** On a namespace or pod: `observe`, `enforce` or `off`. */
  mode: `${GROUP}/mode`,
  /** `true` on every pod that PAST prepared. */
  managed: `${GROUP}/managed`,
  testRun: `${GROUP}/testrun`,
  test: `${GROUP}/test`,
  /** `true` on the pods that ask an autoscaler for nodes. */
  placeholder: `${GROUP}/placeholder`,
} as const;

export const ANNOTATIONS = {
  /** The profile key. Users may set it to name a job themselves. */
  profile: `${GROUP}/profile`,
  /** The resources that the pod's author declared, as JSON. */
  declared: `${GROUP}/declared`,
  /** The longest that PAST may hold the pod, as a duration. */
  waitBudget: `${GROUP}/wait-budget`,
  /** Why the pod waits: a `Wait`, as JSON. */
  waiting: `${GROUP}/waiting`,
  /** When PAST last asked kube-scheduler to place the pod. A change makes kube-scheduler try again. */
  released: `${GROUP}/released`,
  /** A timestamp, written with the binding. */
  plannedStart: `${GROUP}/planned-start`,
  /** Any value opens the init gate; PAST writes the time at which it did. */
  go: `${GROUP}/go`,
  shards: `${GROUP}/shards`,
  cacheKey: `${GROUP}/cache-key`,
} as const;
