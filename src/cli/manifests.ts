import { LineCounter, parseAllDocuments, type Tags } from 'yaml';
import { z } from 'zod';
import { messageOf, UserError } from '../api/errors.ts';
import { parseInput } from '../api/fields.ts';
import { API_VERSION } from '../api/names.ts';
import { MEBIBYTE } from '../api/resources.ts';
import type { TestRun } from '../api/testrun.ts';
import { faultOf } from '../engine/pipeline/spec.ts';
import { listed } from '../engine/pipeline/summary.ts';
import { nameOf, readText } from '../usage/files/lines.ts';

/** Twice what the API server takes in one request. */
const MAX_TEST_RUN_BYTES = 6 * MEBIBYTE;

export interface Manifest {
  kind?: unknown;
  items?: unknown;
  metadata?: { name?: string; namespace?: string };
  spec?: unknown;
}

/** kubectl reads YAML 1.1, where 0644 is octal, but leaves times as text. */
function withoutTimes(tags: Tags): Tags {
  return tags.filter((tag) => typeof tag === 'string' || !(tag.tag.endsWith(':timestamp') || tag.format === 'TIME'));
}

/** The objects in a YAML or JSON file, with Lists opened. Fields left empty are dropped, as the API server does. */
export async function readManifests(path: string, maxBytes: number): Promise<Manifest[]> {
  let text = '';
  for await (const piece of readText(path)) {
    text += piece;
    if (text.length > maxBytes) throw new UserError(`${nameOf(path)}: is larger than ${maxBytes / MEBIBYTE} MiB`);
  }
  const lineCounter = new LineCounter();
  const options = { version: '1.1', customTags: withoutTimes, prettyErrors: false, lineCounter } as const;
  return parseAllDocuments(text, options).flatMap((document) => {
    const [error] = document.errors;
    if (error)
      throw new UserError(
        `${nameOf(path)}:${lineCounter.linePos(error.pos[0]).line}: not valid YAML: ${error.message}`,
      );
    try {
      const reviver = (_: unknown, value: unknown): unknown => value ?? undefined;
      const manifest = document.toJS({ reviver, maxAliasCount: 10_000 }) as Manifest | undefined;
      return (Array.isArray(manifest?.items) ? (manifest.items as Manifest[]) : [manifest]).flatMap((one) => one ?? []);
    } catch (cause) {
      throw new UserError(`${nameOf(path)}: ${messageOf(cause)}`);
    }
  });
}

const NAME = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const NOT_A_NAME = 'must be lower-case letters and digits, with dashes or dots between them';

const envelopeSchema = z.strictObject({
  apiVersion: z.literal(API_VERSION),
  kind: z.string(),
  metadata: z
    .object({
      name: z.string().max(63).regex(NAME, NOT_A_NAME).optional(),
      generateName: z
        .string()
        .refine((start) => NAME.test(`${start}0`) && start !== '', NOT_A_NAME)
        .optional(),
      namespace: z.string().optional(),
      labels: z.record(z.string(), z.string()).optional(),
      annotations: z.record(z.string(), z.string()).optional(),
    })
    .refine(({ name, generateName }) => name ?? generateName, 'needs a name or a generateName'),
  spec: z.looseObject({}),
  status: z.unknown().optional(),
});

/** The one TestRun in a file, checked as the cluster would, and without what a cluster added. `-` is standard input. */
export async function readTestRun(path: string): Promise<TestRun> {
  const manifests = await readManifests(path, MAX_TEST_RUN_BYTES);
  const found = manifests.filter(({ kind }) => kind === 'TestRun');
  if (found.length !== 1) {
    const kinds = listed(
      manifests.map(({ kind }) => (typeof kind === 'string' ? `"${kind}"` : 'something with no kind')),
    );
    throw new UserError(`${nameOf(path)}: must hold one object of the kind "TestRun", but holds ${kinds || 'nothing'}`);
  }
  const { apiVersion, kind, metadata, spec } = parseInput(envelopeSchema, found[0], nameOf(path));
  const run = { apiVersion, kind, metadata, spec: spec as unknown as TestRun['spec'] };
  const fault = faultOf(run.spec);
  if (fault) throw new UserError(`${nameOf(path)}: ${fault}`);
  return run;
}
