import type { Kind } from './crd.ts';
import { TEST_PROFILE_KIND } from './testprofile.ts';
import { TEST_RUN_KIND } from './testrun.ts';

export const KINDS: Kind[] = [TEST_RUN_KIND, TEST_PROFILE_KIND];
