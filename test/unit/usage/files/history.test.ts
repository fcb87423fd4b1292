import { expect, test } from 'vitest';
import { formatHistoryLine, readHistory, readWorkload } from '../../../../src/usage/files/history.ts';
import { fileWith, folderWith } from './scratch.ts';

const LINE = '{"job":"unit","step":2,"cpu":[0.4,1.9],"memory":[120,480],"requestCpu":2,"requestMemory":1024}';
const MI = 2 ** 20;

test('a line becomes a run, and the run the same line', async () => {
  const runs = await readHistory(fileWith(LINE));
  const declared = { cpuCores: 2, memoryBytes: 1024 * MI };
  const run = {
    stepSeconds: 2,
    cpuCores: [0.4, 1.9],
    memoryBytes: [120 * MI, 480 * MI],
    outcome: 'complete',
    declared,
  };
  expect(runs).toEqual([{ job: 'unit', run }]);
  expect(formatHistoryLine(runs[0])).toBe(`${LINE}\n`);
});

test('a byte order mark, CRLF and blank lines change nothing', async () => {
  expect(await readHistory(fileWith(`\uFEFF${LINE}\r\n\r\n  \r\n${LINE}\r\n`))).toEqual(
    await readHistory(fileWith(`${LINE}\n${LINE}`)),
  );
});

test('lines and characters may straddle the pieces in which a file is read', async () => {
  const job = '测'.repeat(500_000);
  const runs = await readHistory(fileWith(`${JSON.stringify({ job, step: 1, cpu: [1] })}\n`.repeat(3)));
  expect(runs.map((run) => run.job === job)).toEqual([true, true, true]);
});

test.each([
  ['{"job":"a","step":1,"cpu":[1,', 'each line must be one whole run'],
  ['[1]', 'must be one JSON object'],
  ['{"job":"a","cpu":[1]}', 'step: is missing'],
  ['{"job":"a","step":1}', 'cpu: is missing'],
  ['{"job":"a","step":1,"cpu":null}', 'cpu: must be a list'],
  ['{"job":"a","step":0,"cpu":[1]}', 'step: must be at least'],
  ['{"job":"a","step":1,"cpu":[]}', 'cpu: must hold at least one sample'],
  ['{"job":"a","step":1,"cpu":[1,null]}', 'cpu[1]: must be a number'],
  ['{"job":"a","step":1,"cpu":[1e999]}', 'cpu[0]: must be a number'],
  ['{"job":"a","step":1,"cpu":[1,2],"memory":[5]}', 'memory: must hold as many samples as cpu'],
])('%s is refused with its file, line and cause', async (line, cause) => {
  await expect(readHistory(fileWith(`${LINE}\n\n${line}\n`, 'h.jsonl'))).rejects.toThrow(`h.jsonl:3: ${cause}`);
});

test('what is not a UTF-8 file is named as such', async () => {
  await expect(readHistory(fileWith(Buffer.from(`\uFEFF${LINE}`, 'utf16le')))).rejects.toThrow('save it as UTF-8');
  await expect(readHistory(folderWith())).rejects.toThrow('is a folder');
  await expect(readHistory(`${folderWith()}/absent`)).rejects.toThrow('absent: no such file');
});

test('a workload needs arrivals and distinct ids', async () => {
  const line = '{"id":"a","at":3,"job":"unit","step":1,"cpu":[1]}\n';
  expect(await readWorkload(fileWith(line))).toMatchObject([{ id: 'a', atSeconds: 3, job: 'unit' }]);
  await expect(readWorkload(fileWith(line + line))).rejects.toThrow(':2: id: "a" is already used on line 1');
  await expect(readWorkload(fileWith(LINE))).rejects.toThrow(':1: id: is missing; at: is missing');
  await expect(readWorkload(fileWith('\n'))).rejects.toThrow('holds no runs');
});
