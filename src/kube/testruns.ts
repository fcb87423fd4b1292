import { API_VERSION } from '../api/names.ts';
import { TEST_RUN_KIND, type TestRun } from '../api/testrun.ts';
import { resource } from './resources.ts';

export const TEST_RUNS = resource<TestRun>(API_VERSION, TEST_RUN_KIND.kind, TEST_RUN_KIND.plural);
