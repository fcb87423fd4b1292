// The planner on recorded runs, all simulated: npm run bench -- traces [FOLDER...]
//
// A folder holds history.jsonl, workload.jsonl and a scenario.json with the cluster, the measure and its target. With
// no folder, backlogs are drawn from the bundled recordings: each job's older runs are the history, its newer ones the
// workload. Every scenario is replayed with default settings twice: on an ideal cluster, and on one with a 15 s usage
// lag, a 2 s start latency and CPU shared by request. Speed is the CPU time of one simulation, after a warm-up.
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { MEBIBYTE } from '../src/api/resources.ts';
import { type Scenario, simulate } from '../src/simulator/simulate.ts';
import { drawBacklog, splitRuns } from '../src/simulator/workloads.ts';
import { readHistory, readWorkload } from '../src/usage/files/history.ts';
import type { Figure } from './main.ts';

interface Case {
  name: string;
  scenario: Scenario;
  measure: 'makespan' | 'meanTurnaround';
  target?: number;
}

const REAL = { usageLagSeconds: 15, startLatencySeconds: 2, sharing: 'weighted' } as const;

async function readCase(folder: string): Promise<Case> {
  const { cluster, measure, target } = JSON.parse(readFileSync(join(folder, 'scenario.json'), 'utf8'));
  const scenario = {
    history: await readHistory(join(folder, 'history.jsonl')),
    workload: await readWorkload(join(folder, 'workload.jsonl')),
    nodes: cluster.nodes,
    nodeSize: { cpuCores: cluster.nodeCpu, memoryBytes: cluster.nodeMemoryMi * MEBIBYTE },
  };
  return { name: basename(folder), scenario, measure, target };
}

const { history, unseen } = splitRuns(await readHistory(join(import.meta.dirname, '../data/ci-suites.jsonl')));

function bundled(runs: number, nodes: number, cpuCores: number): Scenario {
  return {
    history,
    workload: drawBacklog(unseen, runs),
    nodes,
    nodeSize: { cpuCores, memoryBytes: 2048 * cpuCores * MEBIBYTE },
  };
}

function figuresOf({ name, scenario, measure, target }: Case): Figure[] {
  const key = `${measure}Seconds` as const;
  const ideal = simulate(scenario).measures;
  const real = simulate({ ...scenario, conditions: REAL }).measures;
  const gain = (other: Scenario, policy: 'peak' | 'past') => simulate(other, policy).measures[key] / ideal[key];
  const figures: Figure[] = [
    { name: measure, value: ideal[key], unit: 's', atMost: target },
    { name: 'gain over peak requests', value: gain(scenario, 'peak'), unit: 'x' },
    {
      name: 'gain over the Max aggregate',
      value: gain({ ...scenario, planner: { aggregate: 'Max' } }, 'past'),
      unit: 'x',
    },
    { name: 'utilisation', value: 100 * ideal.utilisation, unit: '%' },
    { name: 'p99 slowdown', value: 100 * (ideal.p99Slowdown - 1), unit: '%', atMost: 5 },
    { name: `with lag, ${measure}`, value: real[key], unit: 's' },
    { name: 'with lag, p99 slowdown', value: 100 * (real.p99Slowdown - 1), unit: '%', atMost: 5 },
    { name: 'memory overruns', value: ideal.memoryOverruns + real.memoryOverruns, atMost: 0 },
  ];
  return figures.map((figure) => ({ ...figure, name: `${name}: ${figure.name}` }));
}

function cpuSeconds(scenario: Scenario): number {
  const before = process.cpuUsage();
  simulate(scenario);
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1e6;
}

export default async function run(folders: string[]): Promise<Figure[]> {
  const cases: Case[] =
    folders.length > 0
      ? await Promise.all(folders.map(readCase))
      : [4, 8, 32].map((cores) => ({
          name: `${cores}-core nodes`,
          scenario: bundled(1500, 32 / cores, cores),
          measure: 'makespan',
        }));
  const figures = cases.flatMap(figuresOf);
  const [small, large] = [3000, 30_000].map((runs) => cpuSeconds(bundled(runs, 4, 8))) as [number, number];
  return [
    ...figures,
    { name: 'simulating 3,000 runs', value: small, unit: 's', atMost: 10 },
    { name: 'ten times the runs', value: large / small, unit: 'x', atMost: 12 },
  ];
}
