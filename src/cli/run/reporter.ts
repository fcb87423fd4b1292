// Tells the story of a TestRun as it happens.
import type { TestPhase, TestStatus } from '../../api/testrun-status.ts';
import type { TestRun } from '../../api/testrun.ts';
import { labelOf } from '../../engine/pipeline/summary.ts';
import { monotonicSeconds } from '../../kube/time.ts';
import { conditionOf, newsOf, progressOf } from '../../report/testrun.ts';
import { humanDuration } from '../../report/units.ts';
import type { Obstacle } from './follow.ts';
import type { Colour, Screen } from './screen.ts';

/** A broken build can fail a thousand shards alike. */
const MAX_PRINTED_LOGS = 10;
const COLOURS: Partial<Record<TestPhase, Colour>> = { Succeeded: 'green', Failed: 'red', Cancelled: 'yellow' };

export interface LogSource {
  read(pod: string): Promise<string>;
  /** Whether logs that are not printed are wanted too. */
  all: boolean;
}

export class Reporter {
  /** Of the failed tests, by label. */
  readonly logs = new Map<string, string>();
  private readonly screen: Screen;
  private readonly source: LogSource | undefined;
  private readonly begunSeconds = monotonicSeconds();
  /** The last thing said about each subject. */
  private readonly said = new Map<string, string | undefined>();
  private failures = 0;
  private reading = Promise.resolve();

  constructor(screen: Screen, source: LogSource | undefined) {
    this.screen = screen;
    this.source = source;
  }

  say(text: string, colour?: Colour): void {
    this.screen.print(this.stamped(text), colour);
  }

  update(run: TestRun): void {
    for (const test of run.status?.tests ?? []) {
      const news = newsOf(test);
      if (!news || !this.isNew(labelOf(test), `${test.attempt}/${test.phase}/${test.reason}`)) continue;
      this.say(`${labelOf(test)} ${news}`, COLOURS[test.phase]);
      if (test.phase === 'Failed') this.showLog(test);
    }
    const deadline = conditionOf(run, 'DeadlineMet');
    if (deadline?.status === 'False' && this.isNew('the deadline', deadline.reason))
      this.say(deadline.message, 'yellow');
  }

  tick(run: TestRun, obstacle: Obstacle | undefined): void {
    if (this.isNew('an obstacle', obstacle?.kind) && obstacle) this.say(obstacle.message, 'yellow');
    const isNews = this.isNew('the finish', run.status?.predictedFinish);
    this.screen.showProgress(this.stamped(progressOf(run, Date.now() / 1000)), isNews);
  }

  /** Resolves once the logs that were asked for are in. */
  async finish(): Promise<void> {
    this.screen.endProgress();
    await this.reading;
    if (this.failures > MAX_PRINTED_LOGS) this.say(`Only the first ${MAX_PRINTED_LOGS} logs are shown.`);
  }

  private stamped(text: string): string {
    return `[${humanDuration(Math.floor(monotonicSeconds() - this.begunSeconds))}]`.padEnd(9) + text;
  }

  private isNew(subject: string, state: string | undefined): boolean {
    const before = this.said.get(subject);
    this.said.set(subject, state);
    return state !== before;
  }

  /** Reads it now, since the pod's node may be gone by the end of the run. */
  private showLog(test: TestStatus): void {
    const { pod, node } = test;
    const source = this.source;
    if (!source || !pod || !node) return;
    const isPrinted = ++this.failures <= MAX_PRINTED_LOGS;
    if (!isPrinted && !source.all) return;
    this.reading = this.reading.then(async () => {
      const log = await source.read(pod);
      this.logs.set(labelOf(test), log);
      if (!isPrinted) return;
      this.say(`The log of ${labelOf(test)} (pod ${pod}) ends:`, 'dim');
      for (const line of log.split(/\r?\n/)) this.screen.print(`  | ${line}`);
    });
  }
}
