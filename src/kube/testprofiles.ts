import { API_VERSION } from '../api/names.ts';
import { TEST_PROFILE_KIND, type TestProfile } from '../api/testprofile.ts';
import { resource } from './resources.ts';

export const TEST_PROFILES = resource<TestProfile>(API_VERSION, TEST_PROFILE_KIND.kind, TEST_PROFILE_KIND.plural);
