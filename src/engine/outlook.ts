import type { Demand } from '../planner/demand.ts';
import { eligibleFor } from './admission.ts';
import type { Outlook, Upcoming, Workload } from './contract.ts';
import type { Entry } from './entry.ts';
import type { Ledger } from './ledger.ts';
import { compareEntries } from './queue.ts';
import { expectedStartSeconds } from './waits.ts';

function useOf(
  { forecast, peakMemoryBytes, limitCores }: Demand,
  bookedBytes = 0,
): Pick<Outlook, 'peak' | 'meanCpuCores'> {
  return {
    peak: { cpuCores: Math.min(limitCores, forecast.peakCores), memoryBytes: Math.max(peakMemoryBytes, bookedBytes) },
    meanCpuCores: Math.min(limitCores, forecast.meanCores),
  };
}

export function prospectOf(ledger: Ledger, { pod, startSeconds }: Pick<Upcoming, 'pod' | 'startSeconds'>): Outlook {
  const demand = ledger.demand(pod);
  const { learned, durationSeconds } = demand.forecast;
  const endSeconds = learned ? startSeconds + demand.lagSeconds + durationSeconds : undefined;
  return { pod, startSeconds, endSeconds, ...useOf(demand) };
}

export function outlookOf(ledger: Ledger, entry: Entry, nowSeconds: number, aheadCoreSeconds?: number): Outlook {
  const { pod, booking, node, wait, stage, advice, pools } = entry;
  const demand = booking?.demand ?? ledger.demand(pod);
  const { forecast, lagSeconds } = demand;
  const { peak, meanCpuCores } = useOf(demand, booking?.memoryBytes);
  const outlook: Outlook = { pod, node: node?.name, wait, advice, pools, peak, meanCpuCores };
  if (booking) {
    outlook.startSeconds = booking.startSeconds;
    if (forecast.learned) outlook.endSeconds = booking.endSeconds(nowSeconds);
    if (booking.state === 'running' && outlook.endSeconds !== undefined) {
      const ranSeconds = Math.max(0, nowSeconds - booking.startSeconds);
      outlook.progress = ranSeconds / Math.max(1e-3, ranSeconds + outlook.endSeconds - nowSeconds);
    }
  } else if (stage === 'queued') {
    const ahead =
      aheadCoreSeconds ??
      Math.min(entry.aheadCoreSeconds, ledger.backlog.get(pod.constraints.key) - entry.workCoreSeconds);
    outlook.startSeconds = expectedStartSeconds(entry, ahead, eligibleFor(ledger, entry), nowSeconds);
    if (forecast.learned) outlook.endSeconds = outlook.startSeconds + lagSeconds + forecast.durationSeconds;
  }
  return outlook;
}

function inOrder(ledger: Ledger): { queued: Entry[]; others: Entry[] } {
  const entries = [...ledger.entries.values()];
  return {
    queued: entries.filter(({ stage }) => stage === 'queued').sort(compareEntries),
    others: entries.filter(({ stage }) => stage !== 'queued'),
  };
}

export function workloadOf(ledger: Ledger, nowSeconds: number): Workload {
  const { queued, others } = inOrder(ledger);
  const workload: Workload = { placed: [], waiting: [] };
  for (const entry of [...others, ...queued]) {
    const { pod, stage, wait } = entry;
    if (stage !== 'idle' && stage !== 'queued') workload.placed.push(outlookOf(ledger, entry, nowSeconds));
    else if (pod.phase !== 'held' && !pod.terminating)
      workload.waiting.push({ ...prospectOf(ledger, { pod, startSeconds: nowSeconds }), wait });
  }
  return workload;
}

/** The waiting pods come last, in their order, each expected after the work that is ahead of it. */
export function outlooksOf(ledger: Ledger, nowSeconds: number): Outlook[] {
  const { queued, others } = inOrder(ledger);
  const outlooks = others.map((entry) => outlookOf(ledger, entry, nowSeconds));
  const ahead = new Map<string, number>();
  for (const entry of queued) {
    const { key } = entry.pod.constraints;
    outlooks.push(outlookOf(ledger, entry, nowSeconds, ahead.get(key) ?? 0));
    ahead.set(key, (ahead.get(key) ?? 0) + entry.workCoreSeconds);
  }
  return outlooks;
}
