// The Queue tab: the tests that have not started, with the operator's own word on why.
import type { PodView } from '../../pods/views.ts';
import { expectedIn } from '../columns.ts';
import { explainPod } from '../explain.ts';
import type { Section } from '../model.ts';
import { humanCount, humanDuration } from '../units.ts';
import { scopedName, type Scene } from './picture.ts';

export function isWaiting({ role, phase, terminating }: PodView): boolean {
  return role === 'managed' && phase !== 'running' && phase !== 'ended' && !terminating;
}

export function queueSections(scene: Scene): Section[] {
  const { picture, nowSeconds } = scene;
  const rows = [...picture.pods.values()]
    .filter(({ view }) => isWaiting(view))
    .sort(({ view: a }, { view: b }) => b.priority - a.priority || a.createdSeconds - b.createdSeconds)
    .map(({ pod, view }) => {
      const { waitsAt, node, until, message } = explainPod(pod, view, nowSeconds);
      return [
        scopedName(scene, view.namespace, view.name),
        waitsAt,
        node,
        humanDuration(Math.round(nowSeconds - view.createdSeconds)),
        expectedIn(until, nowSeconds),
        message,
      ];
    });
  const note = `${humanCount(rows.length, 'test')}, by priority and then age. The planner also shares turns between namespaces, and fills gaps.`;
  return [
    {
      kind: 'table',
      title: 'Waiting tests',
      notes: [rows.length > 0 ? note : 'No test is waiting.'],
      table: { header: ['Pod', 'Waits at', 'Node', 'Waited', 'Expected in', 'Reason'], rows, right: [3, 4] },
    },
  ];
}
