import type { V1Pod } from '@kubernetes/client-node';
import { weightedMean } from '../profile/evidence.ts';
import { meanCpuCores } from '../profile/series.ts';
import { groupBy, mean, sum } from '../profile/statistics.ts';
import { optInsOf } from './policy.ts';
import { whyUnschedulable } from './exclusions.ts';
import { identifyPod } from './identity.ts';
import { queryOf } from './query.ts';
import { effectiveRequests, ownRequests } from './requests.ts';
import { resize } from './resize.ts';
import type { Admitting } from './admit.ts';
import type { PodView } from './views.ts';

/** What accounts need to know of the cluster. Without limits, requests are sized from profiles alone. */
export type Accounting = Pick<Admitting, 'library' | 'namespace' | 'schedulerName'> &
  Partial<Pick<Admitting, 'limits'>>;

/** One pod's part in the comparison of enforced and observed pods. Core-hours count from binding to end. */
export interface Account {
  mode: 'enforce' | 'observe';
  /** From creation to finish, or so far. */
  seconds: number;
  /** It failed, ran out of memory, was disrupted, or was given up before it started. */
  failed: boolean;
  /** What the pod's requests held. */
  reservedCoreHours: number;
  /** What they would have held as declared. */
  declaredCoreHours: number;
  /** Declared, less the larger of PAST's request and the test's mean use: the most that packing can gain. */
  savedCoreHours: number;
}

/** How many fewer cores than declared the pod needs under PAST. Negative where it declares too few. */
function savedCores(pod: V1Pod, view: PodView, cluster: Accounting): number {
  const query = queryOf(view);
  if (!query) return 0;
  const { namespace, key, declared } = query;
  let sized = pod;
  if (view.role === 'observed') {
    if (whyUnschedulable(pod, cluster.schedulerName ?? '') === 'OtherScheduler' || identifyPod(pod)?.observeOnly)
      return 0;
    const optIns = optInsOf(cluster.namespace?.(namespace)?.metadata, pod.metadata, false);
    const limits = cluster.limits?.(namespace) ?? { limitRanges: [], quotas: [] };
    sized = resize(pod, { key, optIns, library: cluster.library, limits, nodes: () => [] });
  }
  const evidence = cluster.library.evidence(query);
  const meanCores = evidence && evidence.trust !== 'borrowed' ? weightedMean(evidence, meanCpuCores) : 0;
  return declared.cpuCores - Math.max(ownRequests(sized).cpuCores, meanCores);
}

/** For a pod that PAST schedules or observes. `gone` says that it has been deleted. */
export function accountOf(pod: V1Pod, view: PodView, cluster: Accounting, nowSeconds: number, gone = false): Account {
  const endSeconds = view.endedSeconds ?? nowSeconds;
  const hours = Math.max(0, endSeconds - (view.boundSeconds ?? endSeconds)) / 3600;
  const reservedCores = effectiveRequests(pod).cpuCores;
  const givenUp = (gone || view.phase === 'ended') && view.startedSeconds === undefined;
  return {
    mode: view.role === 'managed' ? 'enforce' : 'observe',
    seconds: Math.max(0, endSeconds - view.createdSeconds),
    failed:
      givenUp ||
      view.disrupted === true ||
      view.outcome === 'failed' ||
      view.outcome === 'oom' ||
      pod.status?.reason === 'DeadlineExceeded',
    reservedCoreHours: reservedCores * hours,
    declaredCoreHours: (reservedCores - ownRequests(pod).cpuCores + view.declared.cpuCores) * hours,
    savedCoreHours: savedCores(pod, view, cluster) * hours,
  };
}

export interface Totals extends Omit<Account, 'seconds' | 'failed'> {
  pods: number;
  failures: number;
  meanSeconds: number;
}

/** One row for each mode that has pods. */
export function totalsByMode(accounts: readonly Account[]): Totals[] {
  return [...groupBy(accounts, ({ mode }) => mode)].map(([mode, group]) => ({
    mode,
    pods: group.length,
    failures: group.filter(({ failed }) => failed).length,
    meanSeconds: mean(group.map(({ seconds }) => seconds)),
    reservedCoreHours: sum(group.map(({ reservedCoreHours }) => reservedCoreHours)),
    declaredCoreHours: sum(group.map(({ declaredCoreHours }) => declaredCoreHours)),
    savedCoreHours: sum(group.map(({ savedCoreHours }) => savedCoreHours)),
  }));
}
