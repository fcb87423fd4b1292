import { z } from 'zod';
import { OUTCOMES } from './usage.ts';

/** Far above any real figure, and low enough that sums of them stay exact. */
export const MAX_FIGURE = 1e9;

const figure = z.number({ error: ({ input }) => (input === undefined ? 'is missing' : 'must be a number') });
const amount = figure.min(0, 'must not be negative').max(MAX_FIGURE, `must be at most ${MAX_FIGURE}`);
const name = z
  .string({ error: ({ input }) => (input === undefined ? 'is missing' : 'must be text') })
  .min(1, 'must not be empty');

/** Checked by one loop, in place: `z.array` would copy each of a large history's millions of samples. */
const samples = z.custom<number[]>().check(({ value, issues }) => {
  const fail = (message: string, path: number[] = []): void =>
    void issues.push({ code: 'custom', message, path, input: value });
  if (!Array.isArray(value)) return fail(value === undefined ? 'is missing' : 'must be a list of numbers');
  const index = value.findIndex((sample) => typeof sample !== 'number' || sample < 0 || sample > MAX_FIGURE);
  if (index >= 0) fail(`must be a number from 0 to ${MAX_FIGURE}`, [index]);
});

/** One line of a history file. Other keys are ignored. */
export const historyLineSchema = z
  .object(
    {
      job: name,
      /** Seconds per sample. */
      step: amount.min(0.001, 'must be at least 0.001 seconds'),
      /** Cores. */
      cpu: samples.refine((cpu) => cpu.length > 0, 'must hold at least one sample'),
      /** MiB. */
      memory: samples.nullish(),
      /** Cores. */
      requestCpu: amount.nullish(),
      /** MiB. */
      requestMemory: amount.nullish(),
      /** Absent for a complete run. */
      outcome: z.enum(OUTCOMES).nullish(),
    },
    'must be one JSON object, such as {"job": "unit", "step": 1, "cpu": [0.4, 1.9]}',
  )
  .refine(({ cpu, memory }) => !memory?.length || memory.length === cpu.length, {
    path: ['memory'],
    error: 'must hold as many samples as cpu',
  });

/** One line of a workload file: a run, and when it arrives. */
export const workloadLineSchema = historyLineSchema.safeExtend({
  id: name,
  /** Seconds. */
  at: figure.min(0, 'must not be negative').max(1e11, 'must be in seconds'),
});

export type HistoryLine = z.infer<typeof historyLineSchema>;
