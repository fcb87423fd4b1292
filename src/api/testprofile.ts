import { createHash } from 'node:crypto';
import { z } from 'zod';
import type { Kind } from './crd.ts';
import { API_VERSION } from './names.ts';
import { OUTCOMES } from './usage.ts';

/** Raise it whenever an older release would misread what this one writes, and keep a fixture of each format. */
export const PROFILE_FORMAT = 1;

export const PROFILE_LIMITS = {
  runs: 32,
  steps: 128,
  containers: 32,
  keyLength: 1024,
  nameLength: 63,
  cpuCores: 1024,
  memoryBytes: 2 ** 45,
  stepSeconds: 86_400,
  startLagSeconds: 600,
  shards: 10_000,
  /** Of `spec` as JSON. It leaves room for metadata and for YAML's indentation within 32 KiB. */
  specBytes: 24 * 1024,
} as const;

const name = z.string().max(PROFILE_LIMITS.nameLength);
const cores = z.number().min(0).max(PROFILE_LIMITS.cpuCores);
const bytes = z.int().min(0).max(PROFILE_LIMITS.memoryBytes);
const curve = z
  .string()
  .max(4 * Math.ceil(PROFILE_LIMITS.steps / 3))
  .regex(/^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/, 'must be base64');

const memoryFields = {
  peakMemoryBytes: bytes.optional().describe('The highest working set that was sampled.'),
  kernelPeakBytes: bytes.optional().describe('The highest memory use, where the kernel recorded it.'),
  oomBytes: bytes.optional().describe('The memory that it had when it ran out.'),
};

const storedRunSchema = z.object({
  id: name.optional().describe("The pod's uid, which keeps a run from being learned twice."),
  outcome: z
    .enum(OUTCOMES)
    .describe('How it ended. `interrupted` and `oom` runs, and others that ended early, are only lower bounds.'),
  endedAt: z.iso.datetime({ offset: true }).optional().describe('When it ended.'),
  stepSeconds: z.number().min(0.001).max(PROFILE_LIMITS.stepSeconds).describe('The length of each step of the curves.'),
  cpu: curve
    .optional()
    .describe('Mean CPU, in base64: a byte a step, where 255 is `peakCpuCores`. Absent if too little was sampled.'),
  peakCpuCores: cores.optional().describe('The highest step of `cpu`.'),
  memory: curve.optional().describe('Peak working set, in base64: a byte a step, where 255 is `peakMemoryBytes`.'),
  ...memoryFields,
  containers: z
    .array(
      z.object({
        name: name.describe("The container's name."),
        meanCpuCores: cores.describe('Its mean CPU over its own life.'),
        ...memoryFields,
      }),
    )
    .max(PROFILE_LIMITS.containers)
    .optional()
    .describe("Each container's own usage, from which its requests are sized."),
  declared: z
    .object({ cpuCores: cores.describe('Requested CPU.'), memoryBytes: bytes.describe('Requested memory.') })
    .optional()
    .describe("The requests that the pod's author wrote. Only runs that declared the same are trusted for a pod."),
  nodeClass: z.string().max(253).optional().describe("The node's hardware, such as its instance type."),
  shards: z.int().min(1).max(PROFILE_LIMITS.shards).optional().describe('How many shards the test was split into.'),
  warm: z.boolean().optional().describe("Whether the node had run the test's cache key lately."),
  saturatedShare: z
    .number()
    .min(0)
    .max(1)
    .optional()
    .describe('The share of the run in which its node had no CPU to spare. The curves are corrected for it.'),
  startLagSeconds: z
    .number()
    .min(0)
    .max(PROFILE_LIMITS.startLagSeconds)
    .optional()
    .describe("From the gates' opening to the first container's start."),
});

const text = z.string().max(32);

const summarySchema = z.object({
  runs: z.int().min(0).describe('How many runs show the shape.'),
  trust: text.describe('`Trusted`, `Changed` since its earlier runs, or `Learning` while no run shows a shape.'),
  duration: text.optional().describe('The usual duration.'),
  meanCpu: text.optional().describe('The usual mean CPU.'),
  peakCpu: text.optional().describe('The usual peak CPU.'),
  memory: text.optional().describe('The memory that is booked: the highest peak plus a margin.'),
  lastRun: z.iso.datetime({ offset: true }).optional().describe('When the latest run ended.'),
});

export const testProfileSpecSchema = z.object({
  formatVersion: z.int().min(1).describe('The format of this profile. A release leaves alone one that is newer.'),
  key: z.string().min(1).max(PROFILE_LIMITS.keyLength).describe("The test's profile key, which decides the name."),
  traits: z
    .object({
      image: z.string().max(64).describe("A digest of the pod's images."),
      command: z.string().max(64).describe("A digest of the pod's commands."),
    })
    .optional()
    .describe('What makes tests similar, so that a new one can borrow from this profile.'),
  summary: summarySchema.optional().describe('For people to read. PAST writes it with the runs, and never reads it.'),
  runs: z.array(storedRunSchema).max(PROFILE_LIMITS.runs).describe('The recorded runs, oldest first.'),
});

export type StoredRun = z.infer<typeof storedRunSchema>;
export type ProfileSummary = z.infer<typeof summarySchema>;
export type TestProfileSpec = z.infer<typeof testProfileSpecSchema>;

export interface TestProfile {
  apiVersion: typeof API_VERSION;
  kind: 'TestProfile';
  metadata: {
    name: string;
    namespace?: string;
    uid?: string;
    resourceVersion?: string;
    creationTimestamp?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
  spec: TestProfileSpec;
}

export const TEST_PROFILE_KIND: Kind = {
  kind: 'TestProfile',
  plural: 'testprofiles',
  shortNames: ['tprof'],
  description: "One test's recent runs, as curves of CPU and memory. PAST writes it, and forecasts from it.",
  spec: testProfileSpecSchema.describe('The runs. They are not in `status`, so that backups and copies carry them.'),
  columns: [
    { name: 'Key', type: 'string', jsonPath: '.spec.key' },
    { name: 'Runs', type: 'integer', jsonPath: '.spec.summary.runs' },
    { name: 'Trust', type: 'string', jsonPath: '.spec.summary.trust' },
    { name: 'Duration', type: 'string', jsonPath: '.spec.summary.duration' },
    { name: 'CPU', type: 'string', jsonPath: '.spec.summary.meanCpu' },
    { name: 'Peak CPU', type: 'string', jsonPath: '.spec.summary.peakCpu', priority: 1 },
    { name: 'Memory', type: 'string', jsonPath: '.spec.summary.memory' },
    { name: 'Last run', type: 'date', jsonPath: '.spec.summary.lastRun', priority: 1 },
  ],
};

/** A valid object name for any key: as much of it as reads well, and a digest that keeps similar keys apart. */
export function profileName(key: string): string {
  const words = key.toLowerCase().match(/[a-z0-9]+/g) ?? ['test'];
  const digest = createHash('sha256').update(key).digest('hex').slice(0, 10);
  return `${words.join('-').slice(0, 52).replace(/-$/, '')}-${digest}`;
}
