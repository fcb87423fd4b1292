import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { UserError } from '../../../../src/api/errors.ts';
import { sum } from '../../../../src/profile/statistics.ts';
import { toHistoryLine } from '../../../../src/usage/files/history.ts';
import { importFiles } from '../../../../src/usage/files/import.ts';
import { onSteps } from '../../../../src/usage/files/steps.ts';
import { folderWith } from './scratch.ts';

const GIB = 2 ** 30;
const MACHINE = { machineCpu: 4, machineMemory: GIB };

/** The runs of some files, as history lines without a job. */
async function read(files: string | Record<string, string>, options = {}) {
  const { unnamed, notices } = await importFiles(
    [folderWith(typeof files === 'string' ? { f: files } : files)],
    options,
  );
  const runs = unnamed.map((run) => ({ ...toHistoryLine({ job: '', run }), job: undefined }));
  return { runs, notices: notices.join('\n') };
}

const runsOf = async (...args: Parameters<typeof read>) => (await read(...args)).runs;

describe('plain logs', () => {
  const expected = [{ step: 1, cpu: [2, 0.5, 4], memory: [256, 512, 128] }];

  test.each([
    '50 25\n12.5 50\n100 12.5\n',
    '\uFEFF50\t25\r\n\r\n12.5\t50\r\n100\t12.5',
    '50;25\n12,5;50\n100;12,5\n',
    '50 25\n12,5 50\n100 12,5\n',
    '50%, 25%\n12.5%, 50%\n100%, 12.5%\n',
    'Nightly run of 5 March\n\n50 25\n12.5 50\n100 12.5\n',
    'CPU,Memory\n50,25\n12.5,50\n100,12.5\n',
    '# recorded by top\n50 25\n# half way\n12.5 50\n100 12.5\n',
  ])('%j', async (text) => {
    expect(await runsOf(text, MACHINE)).toEqual(expected);
  });

  test('the assumed step is stated, and can be changed', async () => {
    expect((await read('50\n', MACHINE)).notices).toContain('one sample a second');
    expect(await read('50\n25\n', { ...MACHINE, step: 5 })).toEqual({ runs: [{ step: 5, cpu: [2, 1] }], notices: '' });
  });

  test("a folder holds one test's runs, in the order of their numbers", async () => {
    const files = { 'run10.log': '300', 'run2.log': '100', '.DS_Store': '\0' };
    expect((await runsOf(files, { cpuUnit: 'core-percent' })).map((run) => run.cpu)).toEqual([[1], [3]]);
  });

  test('12,5 is one number or two, as the flag says', async () => {
    expect(await runsOf('12,5\n25,0\n', { ...MACHINE, decimal: 'comma' })).toEqual([{ step: 1, cpu: [0.5, 1] }]);
    expect(await runsOf('25,50\n', { ...MACHINE, decimal: 'point' })).toEqual([{ step: 1, cpu: [1], memory: [512] }]);
  });
});

describe('psrecord', () => {
  test.each([
    '# Elapsed time   CPU (%)     Real (MB)   Virtual (MB)\n 0.000  0.000  1.000  900.000\n 2.001  150.000  20.500  900.000\n 4.000  50.000  30.000  900.000\n',
    'elapsed_time,nproc,cpu,mem_real,mem_virtual\n0,1,0.0,1,900\n2.001,3,150.0,20.5,900\n4,1,50.0,30,900\n',
  ])('%#: percent of one core, and MiB', async (text) => {
    expect(await runsOf(text)).toEqual([{ step: 1.999, cpu: [1.5, 0.5], memory: [20.5, 30] }]);
  });

  test('samples of milliseconds become seconds', async () => {
    const rows = Array.from({ length: 201 }, (_, row) => `${(row / 100).toFixed(3)} ${row % 2 ? 200 : 0} 10`);
    expect(await runsOf(['# Elapsed time CPU (%) Real (MB)', ...rows].join('\n'))).toEqual([
      { step: 1, cpu: [1, 1], memory: [10, 10] },
    ]);
  });
});

describe('CSV', () => {
  const expected = [{ step: 15, cpu: [0.5, 1.25, 2], memory: [1200.5, 1300, 999] }];
  const csv = (times: string[], header = 'time,cpu (cores),memory (MiB)') =>
    [header, ...['0.5,1200.5', '1.25,1300', '2,999'].map((cells, row) => `${times[row]},${cells}`)].join('\n');
  const ELAPSED = ['0', '15', '30'];

  test.each([
    ['2025-03-25 23:59:45', '2025-03-26 00:00:00', '2025-03-26 00:00:15'],
    ['2025-03-30T01:59:45+01:00', '2025-03-30T03:00:00+02:00', '2025-03-30T01:00:15.000Z'],
    ['25.03.2025 23:59:45', '26.03.2025 00:00:00', '26.03.2025 00:00:15'],
    ['3/25/2025 11:59:45 PM', '3/26/2025 12:00:00 AM', '3/26/2025 12:00:15 AM'],
    ['01/02/2025 10:00:00', '01/02/2025 10:00:15', '01/02/2025 10:00:30'],
    ['"Mar 31, 2025 23:59:45"', '"Apr 1, 2025 00:00:00"', '"Apr 1, 2025 00:00:15"'],
    ['23:59:45', '00:00:00', '00:00:15'],
    ['1742947185000', '1742947200000', '1742947215000'],
    ['1742947185', '1742947200', '1742947215'],
    ELAPSED,
  ])('times such as %s', async (...times) => {
    expect(await runsOf(csv(times))).toEqual(expected);
  });

  test.each([
    'sep=;\r\nZeit (s);CPU [cores];Memory [MiB];\r\n0;0,5;1.200,5;\r\n;;;\r\n15;1,25;1.300;\r\n30;2;999;\r\n',
    'Usage report,,\n,,\nTIME,CPU_CORES,MEMORY_MIB\n30,2,999\n15,1.25,"1,300"\n0,0.5,"1,200.5"\n',
    'time,cpu,memory\ns,cores,MiB\n0,0.5,1200.5\n15,1.25,1300\n15,1.25,1300\n30,2,999\n',
    'Date\tTime\tmemory\tcpu\n5 Mar 2025\t10:00:00\t1200.5Mi\t500m\n5 Mar 2025\t10:00:15\t1300Mi\t1250m\n5 Mar 2025\t10:00:30\t999Mi\t2000m',
  ])('%j', async (text) => {
    expect(await runsOf(text, text.includes('Zeit') ? { timeColumn: 'zeit (s)' } : {})).toEqual(expected);
  });

  const grafana = {
    'cpu.csv':
      '\uFEFF"Time","User","System","Idle"\r\n2025-03-05 10:00:00,20%,5%,75%\r\n2025-03-05 10:00:15,40.5%,9.5%,50%',
    'ram.csv':
      '\uFEFF"Time","RAM Total","RAM Used"\r\n2025-03-05 10:00:00,8 GiB,900 MiB\r\n2025-03-05 10:00:15,8 GiB,1.5 GiB',
  };

  test("Grafana's two panels become one run, once the questions are answered", async () => {
    const answers = { cpuColumn: ['user', 'System'], machineCpu: 8, memoryColumn: ['RAM Used'] };
    await expect(read(grafana)).rejects.toThrow('--cpu-column');
    await expect(read(grafana, { ...answers, machineCpu: undefined })).rejects.toThrow('--machine-cpu');
    await expect(read(grafana, { ...answers, memoryColumn: undefined })).rejects.toThrow('--memory-column');
    await expect(read(grafana, { ...answers, cpuColumn: ['User', 'Sytem'] })).rejects.toThrow('"Sytem"');
    expect(await runsOf(grafana, answers)).toEqual([{ step: 15, cpu: [2, 4], memory: [900, 1536] }]);
  });

  test('a column for each pod gives a run for each', async () => {
    const runs = await runsOf('Time,pod-b,pod-a\n0,,1\n10,3,2\n20,4,\n', { series: 'separate', cpuUnit: 'cores' });
    expect(runs.map((run) => run.cpu)).toEqual([
      [1, 2],
      [3, 4],
    ]);
  });

  test('a missing sample is not a zero', async () => {
    const { runs, notices } = await read('time,cores\n0,2\n1,2\n2,n/a\n4,5\n5,5\n');
    expect(runs).toEqual([{ step: 1, cpu: [2, 2, 3, 4, 5, 5] }]);
    expect(notices).toContain('2 of 6 samples were missing');
  });

  test('a long gap is filled or split only on request', async () => {
    const text = 'time,cores\n0,1\n1,1\n2,1\n60,2\n61,2\n';
    await expect(read(text)).rejects.toThrow('no samples for 58 s');
    expect((await runsOf(text, { gaps: 'split' })).map((run) => run.cpu)).toEqual([
      [1, 1, 1],
      [2, 2],
    ]);
    expect((await runsOf(text, { gaps: 'fill' }))[0].cpu).toHaveLength(62);
  });

  test.each([
    ['50\n60\n', {}, /f:1: .*percent.*--machine-cpu/],
    ['12,5\n30,0\n', MACHINE, /f:1: "12,5" is one number or two/],
    ['50\nfast\n60\n', MACHINE, /f:2: .*"fast"/],
    ['50\n350\n', MACHINE, /f:2: .*more than the whole machine.*core-percent/],
    ['50\n-3\n', MACHINE, /f:2: .*negative/],
    ['0 50\n1 60\n2 40\n3 40\n4 10\n', MACHINE, /may be the time/],
    ['1 2 3\n4 5 6\n', MACHINE, /f:1: .*header/],
    ['time,cpu\n0,50\n1,60\n', {}, /f:2: .*--cpu-unit/],
    ['time,cpu%\n0,#DIV/0!\n1,60\n2,60\n', MACHINE, /f:2: .*#DIV/],
    ['time,cores\n0,1\n1000,1\n', {}, /--time-unit/],
    ['time;cores\n0;1.500\n1;2.250\n', {}, /f:2: "1.500" can be read two ways/],
    ['time,cores\n0,1.5\n1,2,5\n2,1.5\n', {}, /f:3: has 3 cells/],
    ['time,cores\n0,1.5\n0,2\n', {}, /f:3: has the same time as line 2/],
    ['time,cores\n0,1.5\n1,2\nTotal,3.5\n', {}, /f:4: "Total" is not a time/],
    ['time,cores\n0,1.5\ntime,cores\n1,2\n', {}, /f:3: the header comes again/],
    ['time,cores\n01/02/2025 23:59:59,1\n02/02/2025 00:00:00,1\n', {}, /--date-order/],
    ['time,cores\n2025-02-30 10:00:00,1\n', {}, /f:2: .* is not a time/],
    ['time,memory (MiB)\n0,100\n', {}, /name the CPU file too/],
    ['time,cores\n', {}, /holds no samples/],
    ['', {}, /holds no samples/],
  ])('%j is refused with its cause', async (text, options, cause) => {
    await expect(read(text, options)).rejects.toThrow(cause);
  });
});

describe('query_range', () => {
  const reply = (...series: [object, (number | string)[]][]) =>
    JSON.stringify({
      status: 'success',
      data: {
        resultType: 'matrix',
        result: series.map(([metric, values]) => ({
          metric,
          values: values.map((value, at) => [1.7e9 + 10 * at, `${value}`]),
        })),
      },
    });
  const COUNTER = { __name__: 'container_cpu_usage_seconds_total' };
  const MEMORY = { __name__: 'container_memory_working_set_bytes' };

  test("each pod is a run: its containers are added up, without cAdvisor's total, and meet their memory", async () => {
    const files = {
      'cpu.json': reply(
        [{ ...COUNTER, pod: 'a', container: 'build' }, [0, 10, 30]],
        [{ ...COUNTER, pod: 'a', container: 'helper' }, [0, 5, 10]],
        [{ ...COUNTER, pod: 'a' }, [0, 15, 40]],
        [{ ...COUNTER, pod: 'b', container: 'build' }, [100, 130, 10]],
      ),
      'memory.json': reply(
        [{ ...MEMORY, pod: 'b' }, [GIB, GIB, 2 * GIB]],
        [{ ...MEMORY, pod: 'a' }, [1, GIB / 2, GIB / 4]],
      ),
    };
    expect(await runsOf(files)).toEqual([
      { step: 10, cpu: [1.5, 2.5], memory: [512, 256] },
      { step: 10, cpu: [3, 1], memory: [1024, 2048] },
    ]);
  });

  test('a counter that is read more often than it is scraped shows no false spikes', async () => {
    expect((await runsOf(reply([COUNTER, [0, 0, 20, 20, 40, 40, 60]])))[0].cpu).toEqual([1, 1, 1, 1, 1, 1]);
  });

  test('what a query has stripped of its name is asked about', async () => {
    const two = reply([{ job: 'a' }, [1, 'NaN', 2, 2]], [{ job: 'b' }, [1, 1, 1, 1]]);
    await expect(read(two)).rejects.toThrow('--cpu-unit');
    await expect(read(two, { cpuUnit: 'cores' })).rejects.toThrow('holds 2 series');
    expect(await runsOf(two, { cpuUnit: 'cores', series: 'sum' })).toEqual([{ step: 10, cpu: [2, 2.5, 3, 3] }]);
    expect(await runsOf(two, { cpuUnit: 'cores', series: 'separate' })).toHaveLength(2);
  });

  test.each([
    [reply(), 'matched nothing'],
    ['{"status":"error","error":"parse error"}', 'an error from Prometheus: "parse error"'],
    ['{"data":{"result":[{"metric":{},"value":[1,"2"]}]}}', 'query_range, not of query'],
    [reply([COUNTER, [1, '+Inf']]), 'data.result[0].values[1]'],
    ['{\n"data": {,}}', 'f:2: is not valid JSON'],
  ])('%s is refused', async (text, cause) => {
    await expect(read(text)).rejects.toThrow(cause);
  });
});

test('a history is known by its content', async () => {
  const path = join(folderWith({ f: '{"job":"unit","step":1,"cpu":[2]}\n' }), 'f');
  expect((await importFiles([path], {})).named).toMatchObject([{ job: 'unit', run: { cpuCores: [2] } }]);
});

test('any text gives sound runs or a message, never a crash', async () => {
  const words = [
    'time',
    'cpu',
    'mem',
    '%',
    ',',
    ';',
    ' ',
    '\t',
    '"',
    '#',
    '1',
    '0',
    '2.5',
    '-',
    'e9',
    '10:00:00',
    '2025-01-02',
    'MiB',
  ];
  const line = fc.array(fc.constantFrom(...words), { maxLength: 7 }).map((parts) => parts.join(''));
  await fc.assert(
    fc.asyncProperty(fc.array(line, { maxLength: 6 }), async (lines) => {
      const runs = await runsOf(lines.join('\n'), MACHINE).catch((error) =>
        error instanceof UserError ? [] : Promise.reject(error),
      );
      return runs.every(
        ({ step, cpu, memory }) => step > 0 && [...cpu, ...(memory ?? [])].every((value) => value >= 0),
      );
    }),
    { seed: 1, numRuns: 400 },
  );
});

test('changing the step keeps the work and the memory peak', () => {
  const stretch = fc.tuple(fc.integer({ min: 1, max: 5000 }), fc.nat(16), fc.nat(1000));
  fc.assert(
    fc.property(fc.array(stretch, { minLength: 1 }), fc.constantFrom(0.1, 1, 7), (stretches, step) => {
      const [seconds, cpuCores, memoryBytes] = [0, 1, 2].map((part) =>
        stretches.map((each) => each[part] / (part ? 1 : 1000)),
      );
      const even = onSteps({ cpuCores, memoryBytes }, seconds, step);
      expect(sum(even.cpuCores) * step).toBeCloseTo(sum(cpuCores.map((cores, index) => cores * seconds[index])), 3);
      expect(Math.max(...even.memoryBytes)).toBe(Math.max(...memoryBytes));
    }),
    { seed: 1 },
  );
});
