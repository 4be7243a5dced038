// The window reloads when the renderer changes, and the app restarts when anything else does.
import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { context, type Plugin } from 'esbuild';
import { spawnMonitor } from '../src/cli/launch.ts';
import { messageOf } from '../src/protocol/errors.ts';
import { clean } from './build-all.ts';
import { nodeBundles, preloadBundle, rendererBundle } from './bundles.ts';

process.env.ANDANTE_DEV = '1';
let app: ChildProcess | null = null;
let restarting: Promise<void> = Promise.resolve();

async function restart(): Promise<void> {
  if (app) {
    app.removeAllListeners('exit').kill('SIGTERM');
    await once(app, 'exit');
  }
  try {
    app = spawnMonitor(process.argv.slice(2)).on('exit', (code) => process.exit(code ?? 0));
  } catch (error) {
    console.error(messageOf(error));
    process.exit(1);
  }
}

const restartApp: Plugin = {
  name: 'restart-app',
  setup(build) {
    build.onEnd(({ errors }) => {
      if (errors.length === 0) restarting = restarting.then(restart);
    });
  },
};

clean();
for (const options of [rendererBundle('development'), preloadBundle]) {
  const bundler = await context(options);
  await bundler.rebuild();
  await bundler.watch();
}
await (await context({ ...nodeBundles, plugins: [restartApp] })).watch();
