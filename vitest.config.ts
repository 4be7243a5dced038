import { defineConfig } from 'vitest/config';
import { PROXY_VARIABLES } from './src/settings/proxy-environment.ts';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 2,
    // A developer's own proxy must not get the tests' requests.
    env: Object.fromEntries(PROXY_VARIABLES.map((name) => [name, ''])),
  },
});
