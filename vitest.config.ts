import { defineConfig } from 'vitest/config';

// Generous, because tests wait for conditions and must pass on a loaded machine.
const patient = { testTimeout: 240_000, hookTimeout: 240_000 };

const BUILD = 'test/support/build.ts';

// The tiers run one after another. CONTRIBUTING.md describes them.
export default defineConfig({
  test: {
    projects: [
      { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: 60_000 } },
      { test: { name: 'browser', include: ['test/browser/**/*.test.ts'], globalSetup: BUILD, ...patient } },
      {
        test: {
          name: 'control-plane',
          include: ['test/control-plane/**/*.test.ts'],
          globalSetup: BUILD,
          // These mostly wait, so more files run at once than a small machine has cores.
          maxWorkers: 3,
          sequence: { groupOrder: 1 },
          ...patient,
        },
      },
      {
        test: {
          name: 'node',
          include: ['test/node/**/*.test.ts'],
          globalSetup: 'test/support/node/global-setup.ts',
          fileParallelism: false,
          sequence: { groupOrder: 2 },
          ...patient,
        },
      },
    ],
  },
});
