// Fills a control plane with prepared pods, far sooner than scheduling them would.
import type { V1Pod } from '@kubernetes/client-node';
import { ANNOTATIONS } from '../src/api/names.ts';
import { PODS, refOf } from '../src/kube/resources.ts';
import { groupBy } from '../src/profile/statistics.ts';
import { readHistory } from '../src/usage/files/history.ts';
import { type ControlPlane, inParallel } from '../test/support/control-plane.ts';
import { type Curve, named } from '../test/support/prepared.ts';
import { ROOT } from '../test/support/tools.ts';

/** The runs of each bundled recording, stretched to last an hour or so. */
export async function longTests(): Promise<[job: string, curves: Curve[]][]> {
  const jobs = groupBy(await readHistory(`${ROOT}/data/ci-suites.jsonl`), ({ job }) => job);
  return [...jobs].map(([job, runs]) => [job, runs.map(({ run }) => ({ ...run, stepSeconds: 90 }))]);
}

/** Puts `perNode` running pods on each of `node-1`, `node-2` and so on, taking the templates in turn. */
export async function addRunningPods(
  { client }: ControlPlane,
  templates: V1Pod[],
  count: number,
  perNode: number,
): Promise<void> {
  await inParallel([...Array(count).keys()], async (index) => {
    const pod = named(templates[index % templates.length], `running-${index}`);
    const startedAt = new Date();
    pod.spec = { ...pod.spec!, schedulingGates: undefined, nodeName: `node-${1 + Math.floor(index / perNode)}` };
    pod.metadata!.annotations = { ...pod.metadata!.annotations, [ANNOTATIONS.go]: startedAt.toISOString() };
    const { metadata } = await client.create(PODS, pod);
    const test = { name: 'test', containerID: `containerd://${metadata!.uid}-test`, state: { running: { startedAt } } };
    await client.patch(
      PODS,
      refOf(pod),
      { status: { phase: 'Running', containerStatuses: [test] } },
      { subresource: 'status' },
    );
  });
}
