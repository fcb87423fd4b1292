import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ANNOTATIONS } from '../../../src/api/names.ts';
import { restoredRequests } from '../../../src/operator/release/requests.ts';
import { viewNode } from '../../../src/pods/node.ts';
import { effectiveRequests } from '../../../src/pods/requests.ts';
import { node, pod } from '../../support/builders.ts';

const small = viewNode(node('small', { cpu: 4, memory: '8Gi' }), []);
const tainted = viewNode(node('tainted', { cpu: 64, taints: [{ key: 'gpu', effect: 'NoSchedule' }] }), []);

function sized(declared: unknown, cpu = '1', memory = '1Gi', spec = {}) {
  return pod('ci', 'test', { cpu, memory, spec, annotations: { [ANNOTATIONS.declared]: JSON.stringify(declared) } });
}

test('each request becomes the larger of what was declared and what PAST gave', () => {
  const amounts = fc.record({
    millicores: fc.integer({ min: 1, max: 4000 }),
    mebibytes: fc.integer({ min: 1, max: 8192 }),
  });
  fc.assert(
    fc.property(amounts, amounts, (declared, given) => {
      const record = { test: { cpu: `${declared.millicores}m`, memory: `${declared.mebibytes}Mi` } };
      const before = sized(record, `${given.millicores}m`, `${given.mebibytes}Mi`);
      expect(effectiveRequests({ spec: { ...before.spec!, ...restoredRequests(before, [small]) } })).toEqual({
        cpuCores: Math.max(declared.millicores, given.millicores) / 1000,
        memoryBytes: Math.max(declared.mebibytes, given.mebibytes) * 2 ** 20,
      });
    }),
    { seed: 1 },
  );
});

test('whatever the annotation holds, it does not throw', () => {
  const records = fc.oneof(fc.jsonValue(), fc.record({ test: fc.record({ cpu: fc.jsonValue() }) }));
  fc.assert(
    fc.property(records, (record) => void restoredRequests(sized(record), [small])),
    { seed: 1 },
  );
});

test('a pod is not made too large for the nodes that it may use, unless there are none yet', () => {
  const large = sized({ test: { cpu: '16' } });
  expect(restoredRequests(large, [small, tainted])).toBeUndefined();
  expect(restoredRequests(large, [])?.containers[0]!.resources!.requests!.cpu).toBe('16');
});

test('sidecars are restored, and other init containers, which cannot be resized, are not', () => {
  const resources = { requests: { cpu: '100m' } };
  const initContainers = [
    { name: 'clone', resources },
    { name: 'database', resources, restartPolicy: 'Always' },
  ];
  const before = sized({ clone: { cpu: '2' }, database: { cpu: '2' } }, '1', '1Gi', { initContainers });
  const restored = restoredRequests(before, [small])!.initContainers!;
  expect(restored.map((each) => each.resources!.requests!.cpu)).toEqual(['100m', '2']);
});
