import { stripVTControlCharacters } from 'node:util';
import { messageOf } from '../../api/errors.ts';
import { MEBIBYTE } from '../../api/resources.ts';
import { TEST_CONTAINER } from '../../api/testrun.ts';
import type { KubeClient } from '../../kube/client.ts';
import { pathOf, PODS, type Ref } from '../../kube/resources.ts';
import { statusesOf } from '../../pods/lifecycle.ts';

/** Of one log, however long its lines are. */
const KEPT_CHARACTERS = 64 * 1024;
const READ_BYTES = 32 * MEBIBYTE;
const READ_SECONDS = 30;

/** The test's own container, unless one before it failed and so kept it from starting. */
async function containerToRead(client: KubeClient, ref: Ref, signal: AbortSignal): Promise<string> {
  const statuses = statusesOf(await client.call('GET', pathOf(PODS, ref), undefined, { signal }));
  const started = statuses.some(({ name, containerID }) => name === TEST_CONTAINER && containerID);
  const failed = statuses.filter(({ state }) => state?.terminated?.exitCode);
  // Sidecars that were stopped because of the failure are listed after it.
  return started ? TEST_CONTAINER : (failed[0]?.name ?? TEST_CONTAINER);
}

/** The end of a test's log, without colours. It never rejects: a log that cannot be read must not change a result. */
export async function readLog(client: KubeClient, pod: Ref, tailLines: number, stop: AbortSignal): Promise<string> {
  const signal = AbortSignal.any([stop, AbortSignal.timeout(READ_SECONDS * 1000)]);
  let kept = '';
  let isCut = false;
  let trouble = '';
  try {
    const query = { container: await containerToRead(client, pod, signal), tailLines, limitBytes: READ_BYTES };
    const response = await client.open('GET', pathOf(PODS, pod, 'log'), undefined, { query, signal });
    for await (const piece of response.setEncoding('utf8')) {
      kept += piece as string;
      isCut ||= kept.length > KEPT_CHARACTERS;
      kept = kept.slice(-KEPT_CHARACTERS);
    }
  } catch (error) {
    trouble = `[The log cannot be read: ${messageOf(error)}]`;
  }
  const parts = [isCut && '[Its start is left out.]', stripVTControlCharacters(kept).trimEnd(), trouble];
  return parts.filter(Boolean).join('\n') || '[The log is empty.]';
}
