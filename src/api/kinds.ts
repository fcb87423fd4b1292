import type { Kind } from './crd.ts';
import { TEST_RUN_KIND } from './testrun.ts';

export const KINDS: Kind[] = [TEST_RUN_KIND];
