// The Queue tab: the tests that have not started, with the operator's own word on why.
import { toSeconds } from '../../api/duration.ts';
import type { PodView } from '../../pods/views.ts';
import type { Section } from '../model.ts';
import { humanCount, humanDuration } from '../units.ts';
import { scopedName, type Scene } from './picture.ts';

export function isWaiting({ role, phase, terminating }: PodView): boolean {
  return role === 'managed' && phase !== 'running' && phase !== 'ended' && !terminating;
}

function placeOf({ phase, initGate }: PodView): string {
  if (phase === 'held') return "another controller's gate";
  if (phase === 'gated') return 'scheduling gate';
  if (phase === 'released') return 'kube-scheduler';
  return initGate === 'closed' ? 'init gate' : 'starting';
}

/** A pod keeps its last reason after that wait has ended. */
function waitOf(view: PodView): PodView['wait'] {
  return view.phase === 'bound' && view.initGate !== 'closed' ? undefined : view.wait;
}

function expectedIn(seconds: number): string | undefined {
  if (seconds >= 1) return humanDuration(Math.round(seconds));
  return Number.isNaN(seconds) ? undefined : 'due';
}

export function queueSections(scene: Scene): Section[] {
  const { picture, nowSeconds } = scene;
  const waiting = [...picture.pods.values()].map(({ view }) => view).filter(isWaiting);
  const rows = waiting
    .sort((a, b) => b.priority - a.priority || a.createdSeconds - b.createdSeconds)
    .map((view) => {
      const wait = waitOf(view);
      const leftSeconds = (wait?.until ? toSeconds(wait.until) : (view.plannedStartSeconds ?? NaN)) - nowSeconds;
      return [
        scopedName(scene, view.namespace, view.name),
        placeOf(view),
        view.node ?? wait?.node,
        humanDuration(Math.round(nowSeconds - view.createdSeconds)),
        expectedIn(leftSeconds),
        wait?.message ?? (view.initGate === 'closed' && view.node ? 'Held until its planned start' : undefined),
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
