import { messageOf } from '../api/errors.ts';
import type { KubeClient } from './client.ts';
import { ignoring, type Log } from './errors.ts';
import { EVENTS, type KubeObject, type Ref, type Resource } from './resources.ts';

const MAX_BACKLOG = 1000;
const MAX_MESSAGE_LENGTH = 1024;

/** Writes Events one at a time in the background. They are a courtesy: under load or faults some are dropped. */
export class EventRecorder {
  private readonly client: KubeClient;
  private readonly log: Log;
  private backlog = 0;
  private tail: Promise<unknown> = Promise.resolve();

  constructor(client: KubeClient, log: Log) {
    this.client = client;
    this.log = log;
  }

  record(
    { apiVersion, kind }: Resource<KubeObject>,
    { namespace, name, uid }: Ref & { uid?: string },
    type: 'Normal' | 'Warning',
    reason: string,
    message: string,
  ): void {
    if (this.backlog >= MAX_BACKLOG) return;
    this.backlog++;
    const now = new Date();
    const event = {
      metadata: { namespace: namespace ?? 'default', generateName: `${name.slice(0, 50).replace(/[.-]+$/, '')}-` },
      involvedObject: { apiVersion, kind, namespace, name, uid },
      type,
      reason,
      message: message.slice(0, MAX_MESSAGE_LENGTH),
      source: { component: 'past' },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    this.tail = this.tail
      .then(() => this.client.create(EVENTS, event, { retries: 0, timeoutSeconds: 5 }))
      // No answer, or a namespace that is being deleted.
      .catch(ignoring(0, 404))
      .catch((error: unknown) => this.log.warn({ reason, error: messageOf(error) }, 'could not record an Event'))
      .finally(() => this.backlog--);
  }
}
