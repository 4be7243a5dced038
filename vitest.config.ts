import { readdirSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';
import { PROXY_VARIABLES } from './src/settings/proxy-environment.ts';

const FILES = readdirSync('test', { recursive: true, encoding: 'utf8' })
  .filter((name) => name.endsWith('.test.ts'))
  .map((name) => `test/${name.replaceAll('\\', '/')}`);
const holds = (file: string, text: string): boolean => readFileSync(file, 'utf8').includes(text);

export default defineConfig(({ mode }) => {
  // `long` runs the *.long.test.ts files and those that name `isLongRun`; `soak` those that name `isFullSoak`.
  const files = FILES.filter((file) => {
    if (mode === 'soak') return holds(file, 'isFullSoak');
    return file.endsWith('.long.test.ts') ? mode === 'long' : mode !== 'long' || holds(file, 'isLongRun');
  });
  const mocking = files.filter((file) => holds(file, 'vi.mock('));
  // Given to each project, since Vitest reads this file again for them without the mode.
  const env = {
    ANDANTE_TEST_MODE: mode,
    // Crawls that do not finish leave their cookies here.
    XDG_STATE_HOME: join(tmpdir(), 'andante-test-state'),
    // A developer's own proxy must not get the tests' requests.
    ...Object.fromEntries(PROXY_VARIABLES.map((name) => [name, ''])),
  };
  return {
    test: {
      testTimeout: 120_000,
      hookTimeout: 60_000,
      // More than two cores can run, since many tests mostly wait.
      maxWorkers: 4,
      restoreMocks: true,
      unstubEnvs: true,
      // Loading the engine costs about a second, so only files that replace a module get a process of their own.
      projects: [
        { extends: true, test: { name: 'isolated', env, include: mocking } },
        {
          extends: true,
          test: { name: 'shared', env, include: files.filter((file) => !mocking.includes(file)), isolate: false },
        },
      ],
    },
  };
});
