import { toSeconds } from '../../api/duration.ts';
import { isFinal, type TestPhase, type TestStatus } from '../../api/testrun-status.ts';
import type { TestRun } from '../../api/testrun.ts';
import { deadlineSecondsOf, profileKeyOf } from '../../engine/pipeline/spec.ts';
import { labelOf } from '../../engine/pipeline/summary.ts';
import { secondsOf } from '../../pods/lifecycle.ts';
import { weightedMean } from '../../profile/evidence.ts';
import { durationSeconds } from '../../profile/series.ts';
import type { Gantt, GanttBar, Section } from '../model.ts';
import { latestEvidence } from '../profile-chart.ts';
import { byName } from '../search.ts';
import { conditionOf } from '../testrun.ts';
import { humanDuration } from '../units.ts';
import { scopedName, type Scene, shownOf } from './picture.ts';

const MAX_TEST_RUNS = 50;

const STATES: Record<TestPhase, GanttBar['state']> = {
  Pending: 'planned',
  Waiting: 'planned',
  Running: 'running',
  Succeeded: 'succeeded',
  Failed: 'failed',
  Skipped: 'skipped',
  Cancelled: 'skipped',
};

function usualSeconds({ picture }: Scene, run: TestRun, { name, shards }: TestStatus): number | undefined {
  const test = run.spec.tests.find((candidate) => candidate.name === name);
  const profile = test && picture.library.get(run.metadata.namespace!, profileKeyOf(run, test));
  const evidence = profile && latestEvidence(profile, shards);
  return evidence && weightedMean(evidence, durationSeconds);
}

function ganttOf(scene: Scene, run: TestRun, createdSeconds: ReadonlyMap<string, number>): Gantt {
  const { nowSeconds } = scene;
  const { metadata, status } = run;
  const usual = new Map<string, number | undefined>();
  const timesOf = (test: TestStatus): Pick<GanttBar, 'startSeconds' | 'endSeconds'> => {
    if (isFinal(test.phase)) return { startSeconds: secondsOf(test.startedAt), endSeconds: secondsOf(test.finishedAt) };
    const planned = secondsOf(test.plannedStart);
    const startSeconds =
      test.phase === 'Running' ? secondsOf(test.startedAt) : planned && Math.max(nowSeconds, planned);
    if (startSeconds === undefined) return {};
    if (!usual.has(test.name)) usual.set(test.name, usualSeconds(scene, run, test));
    const expected = test.phase === 'Running' ? secondsOf(test.expectedEnd) : undefined;
    return { startSeconds, endSeconds: Math.max(nowSeconds, expected ?? startSeconds + (usual.get(test.name) ?? 0)) };
  };
  const bars = (status?.tests ?? []).map((test): GanttBar => {
    const times = timesOf(test);
    const neverRan = isFinal(test.phase) && times.startSeconds === undefined;
    return {
      name: labelOf(test),
      detail: [test.node && `On ${test.node}.`, test.message].filter(Boolean).join(' ') || undefined,
      state: STATES[test.phase],
      waitingSinceSeconds: neverRan ? undefined : createdSeconds.get(`${metadata.namespace}/${test.pod}`),
      ...times,
    };
  });

  const [started, finished] = [secondsOf(status?.startedAt), secondsOf(status?.finishedAt)];
  const predicted = finished ? undefined : secondsOf(status?.predictedFinish);
  const stalled = conditionOf(run, 'Stalled');
  const deadline = finished ? undefined : deadlineSecondsOf(run);
  const facts = [
    status?.phase ?? 'Pending',
    status?.done && `${status.done} done`,
    started && finished && `took ${humanDuration(finished - started)}`,
    predicted && predicted > nowSeconds && `about ${humanDuration(Math.round(predicted - nowSeconds))} to go`,
    stalled?.message,
  ];
  return {
    name: scopedName(scene, metadata.namespace, metadata.name!),
    detail: facts.filter(Boolean).join(' · '),
    bars,
    marks: deadline === undefined ? [] : [{ label: 'deadline', atSeconds: deadline }],
  };
}

export function testRunSections(scene: Scene): Section[] {
  const { picture } = scene;
  const ageOf = (run: TestRun): number => -toSeconds(run.metadata.creationTimestamp!);
  const all = [...picture.testRuns.values()].sort(
    (a, b) => ageOf(a) - ageOf(b) || byName(a.metadata.name!, b.metadata.name!),
  );
  const wordsOf = ({ metadata, spec }: TestRun): string[] => [
    scopedName(scene, metadata.namespace, metadata.name!),
    ...spec.tests.map((test) => test.name),
  ];
  const { shown, notes } = shownOf(scene, all, wordsOf, MAX_TEST_RUNS);
  if (all.length === 0) notes.push('No TestRun. Pods from other CI systems are on the other tabs.');
  const createdSeconds = new Map(
    picture
      .allPods()
      .flatMap(({ view }) => (view.testRunUid ? [[`${view.namespace}/${view.name}`, view.createdSeconds]] : [])),
  );
  return [
    {
      kind: 'gantts',
      title: 'TestRuns, newest first',
      notes,
      gantts: shown.map((run) => ganttOf(scene, run, createdSeconds)),
    },
  ];
}
