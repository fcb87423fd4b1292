import { NO_CONSTRAINTS } from '../../pods/eligibility.ts';
import type { NodeView } from '../../pods/views.ts';
import type { EngineEvent } from '../contract.ts';

const WARM_UP_SECONDS = 2;
const PREFIX = 'warm-up/';

export function isWarmUp(uid: string): boolean {
  return uid.startsWith(PREFIX);
}

/**
 * DaemonSet pods reach a new node through another scheduler, and if tests fill it in the same moment the kubelet refuses
 * one of them. So a node that arrives while tests wait is first shown to the engine as full.
 */
export class WarmUps {
  private readonly send: (event: EngineEvent) => void;
  private readonly endSeconds = new Map<string, number>();

  constructor(send: (event: EngineEvent) => void) {
    this.send = send;
  }

  get size(): number {
    return this.endSeconds.size;
  }

  begin({ name, allocatable }: NodeView, nowSeconds: number): void {
    const uid = PREFIX + name;
    this.endSeconds.set(uid, nowSeconds + WARM_UP_SECONDS);
    this.send({
      type: 'pod',
      pod: {
        uid,
        namespace: '',
        name: uid,
        role: 'other',
        phase: 'bound',
        node: name,
        terminating: false,
        requests: allocatable,
        declared: allocatable,
        limits: {},
        constraints: NO_CONSTRAINTS,
        priority: 0,
        createdSeconds: nowSeconds,
        initGate: 'none',
      },
    });
  }

  end(nowSeconds: number): void {
    for (const [uid, seconds] of this.endSeconds) {
      if (seconds > nowSeconds) continue;
      this.endSeconds.delete(uid);
      this.send({ type: 'podGone', uid });
    }
  }
}
