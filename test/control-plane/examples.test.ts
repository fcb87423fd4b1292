import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type ControlPlane, startControlPlane } from '../support/control-plane.ts';
import { ROOT } from '../support/tools.ts';

let cluster: ControlPlane;
beforeAll(async () => void (cluster = await startControlPlane({ crds: true })));
afterAll(() => cluster?.stop());

test.each(readdirSync(join(ROOT, 'examples')))('the API server accepts examples/%s', async (file) => {
  expect(await cluster.kubectl(['create', '--validate=strict', `--filename=examples/${file}`])).toContain('created');
});
