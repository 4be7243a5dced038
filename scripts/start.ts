// Run by `node --import tsx`. The `tsx` command kills a child that is too busy to acknowledge a Ctrl-C at once.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { buildAll } from './build-all.ts';
import { ROOT } from './bundles.ts';

await buildAll();
// npm runs scripts from the project's folder, but the user's paths are relative to the folder that they ran it in.
process.chdir(process.env.INIT_CWD ?? process.cwd());
await import(pathToFileURL(join(ROOT, 'dist', 'cli.js')).href);
